package kube

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodescale/nodescale/internal/kubeapi"
	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/provider"
)

// A sample is a group's newest node. It is kept after that has gone.
type sample struct {
	node           *node
	daemonsVersion string // when the node was last seen
	template       string
	since          time.Time // when the group got that template
	// attaches has the limit that a node last had for each driver. A new node's drivers register late.
	attaches provider.Resources
}

// learn passes over nodes that are left from an earlier template. One that was made under
// the present one is believed, however unlike it is.
func (s sample) learn(t provider.Template, seen *snapshot, nodes []*node) sample {
	if template := t.Capacity.String() + t.Reserved.String() + t.MachineType + t.Revision + asJSON(t.Labels); template != s.template {
		s = sample{template: template, since: seen.now.Truncate(time.Second), attaches: provider.Resources{}}
	}
	for _, n := range nodes {
		machineType, cpus := n.Labels[corev1.LabelInstanceTypeStable], n.Status.Capacity.Cpu().MilliValue()
		unlike := machineType != "" && t.MachineType != "" && machineType != t.MachineType || cpus > 0 && cpus != t.Capacity[provider.CPU]
		if (!unlike || !n.CreationTimestamp.Time.Before(s.since)) && (s.node == nil || !n.CreationTimestamp.Before(&s.node.CreationTimestamp)) {
			s.node, s.daemonsVersion = &node{Node: n.Node, static: n.static}, seen.daemonsVersion
			maps.Copy(s.attaches, n.attaches)
		}
	}
	return s
}

// A model is the node that a group would add.
type model struct {
	// plain has the template's labels, and learned also those of the newest node, if there was one.
	plain, learned, newest *corev1.Node
	room, attaches         provider.Resources
	// zone is where the template puts its nodes; empty if they may be in any.
	zone string
	// settled says that the newest node is old enough to have all the labels that it will get.
	settled bool
	members []*node
	labels  map[string]label
}

// A label is what a group's next node will have under a key. If that is known to be nothing, the value is empty.
type label struct {
	value string
	known bool
}

func (m model) label(key string) label {
	l, ok := m.labels[key]
	if !ok {
		l = m.foresee(key)
		m.labels[key] = l
	}
	return l
}

func (m model) foresee(key string) label {
	promised, seen := m.plain.Labels[key], cmp.Or(m.newest, &corev1.Node{}).Labels[key]
	// CSI drivers have labels of their own for the zone.
	zonal := strings.HasSuffix(key, "/zone") || strings.HasSuffix(key, "/location")
	differs := func(n *node) bool { return n.Labels[key] != "" && n.Labels[key] != seen }
	switch {
	case key == corev1.LabelHostname:
		return label{promised, true}
	case promised == "" && (zonal && m.zone == "" || slices.ContainsFunc(m.members, differs)):
		return label{}
	case seen != "" || m.settled:
		return label{seen, true}
	case promised == "" && zonal:
		return label{m.zone, true}
	default:
		return label{promised, promised != ""}
	}
}

// labelled returns the node with what is foreseen under the keys.
func (m model) labelled(keys []string) *corev1.Node {
	n := *m.learned
	n.Labels = maps.Clone(n.Labels)
	for _, key := range keys {
		if n.Labels[key] = m.label(key).value; n.Labels[key] == "" {
			delete(n.Labels, key)
		}
	}
	return &n
}

// reaches reports whether a pod's volumes can be had on the node, and whether that is known.
func (m model) reaches(r *reach) (has, known bool) {
	if len(r.selectors) == 0 {
		return true, true
	}
	return r.has(m.labelled(r.labels)), !slices.ContainsFunc(r.labels, func(key string) bool { return !m.label(key).known })
}

// maySuit hopes for the best, as a label may have been set by hand. A trial finds out the rest.
func (m model) maySuit(n *need) bool {
	reaches, known := m.reaches(&n.reach)
	return (reaches || !known) && (n.placement.suits(m.learned) || n.placement.suits(m.plain))
}

// surelySuits is for a pod that would be evicted on the strength of it.
func (m model) surelySuits(n *need) bool {
	reaches, known := m.reaches(&n.reach)
	return reaches && known && m.maySuit(n) && (m.newest == nil || n.placement.suits(m.newest))
}

// model takes taints from the template alone, as those of a live node are often passing.
func (s *snapshot) model(t provider.Template, learned sample, members []*node, reserved provider.Resources) model {
	const name = "new-node"
	n, room := kubeapi.NewNode(name, t), kubeapi.Room(t, providerkit.Reserved(t, reserved))
	m := model{plain: n, learned: n.DeepCopy(), attaches: provider.Resources{}, zone: t.Labels[corev1.LabelTopologyZone], members: members, labels: map[string]label{}}
	if t.Location != t.Region {
		m.zone = cmp.Or(m.zone, t.Location)
	}
	for name, amount := range t.Capacity {
		if strings.HasPrefix(name, attachPrefix) {
			m.attaches[name] = amount
		}
	}
	maps.Copy(m.attaches, learned.attaches)
	if learned.node != nil {
		maps.Copy(m.learned.Labels, learned.node.Labels)
		m.settled = !s.isYoung(learned.node)
		m.newest, room = withoutPartingTaints(learned.node.Node, m.settled), learned.node.without((*pod).mirror)
	}
	for _, labels := range []map[string]string{m.plain.Labels, m.learned.Labels} {
		maps.Copy(labels, t.Labels)
		labels[corev1.LabelHostname] = name
	}
	// A provider may know a zone by another name than Kubernetes does, as "1" for "eastus-1".
	if m.newest != nil && m.newest.Labels[corev1.LabelTopologyZone] != "" {
		m.learned.Labels[corev1.LabelTopologyZone] = m.newest.Labels[corev1.LabelTopologyZone]
	}
	for _, d := range s.daemons {
		if d.placement.suits(m.learned) {
			subtract(room, d.requests)
		}
	}
	// Admission may have made its DaemonSet pods larger than their templates.
	if learned.node != nil && learned.daemonsVersion == s.daemonsVersion {
		for name, amount := range learned.node.without((*pod).static) {
			room[name] = min(room[name], amount)
		}
	}
	m.room = s.complete(room, m.attaches)
	return m
}

// withoutPartingTaints leaves out a notice and a cordon, which say nothing of the group's next node.
// A cordon on a young node stays unless it has a notice, as every new node may come with one.
func withoutPartingTaints(n *corev1.Node, settled bool) *corev1.Node {
	bare := *n
	bare.Spec.Taints = slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(t corev1.Taint) bool {
		return noticeOf(t) > 0 || t.Key == corev1.TaintNodeUnschedulable && (settled || hasNotice(n))
	})
	return &bare
}

// without returns what the node has left beside some of its static pods.
func (n *node) without(counts func(*pod) bool) provider.Resources {
	room := n.allocatable()
	for _, p := range n.static {
		if counts(p) {
			subtract(room, p.requests)
		}
	}
	return room
}

func subtract(room, taken provider.Resources) {
	for name, amount := range taken {
		room[name] -= amount
	}
}

// isYoung reports whether the node may still become like the others of its group.
func (s *snapshot) isYoung(n *node) bool { return s.now.Sub(n.CreationTimestamp.Time) < startTime }

// complete adds to a node's room the ports that nothing has taken from it, and its limits on volumes.
func (s *snapshot) complete(room, attaches provider.Resources) provider.Resources {
	for name, amount := range s.implied {
		room[name] += amount
	}
	maps.Copy(room, attaches)
	maps.DeleteFunc(room, func(_ string, amount int64) bool { return amount <= 0 })
	return room
}
