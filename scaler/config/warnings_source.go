package config

import (
	"fmt"
	"slices"

	"github.com/nodescale/nodescale/internal/settings"
	"github.com/nodescale/nodescale/provider"
)

// These warnings depend on where demand and machines come from.

// counting is for an HTTP source, whose jobs ask for a slot and nothing else.
func (v poolReview) counting() {
	if v.source() != httpSource {
		return
	}
	const onlySlots = "an HTTP workload goes by slots alone"
	for name, amount := range v.Headroom.Resources {
		if name != provider.Slots && amount > 0 {
			v.fault(v.path+"headroom.resources", "no node has room for it, as %s: write {slots: 1}", onlySlots)
		}
	}
	v.moot(true, onlySlots+": remove it", v.inGroups("node.taints", func(g group) bool { return len(g.Node.Taints) > 0 })...)
	c, _ := workloadSettings[settings.HTTP](v.policy, v.index)
	v.moot(c.PerNode > 0, fmt.Sprintf("the workload's perNode of %d takes its place: remove the one or the other", c.PerNode),
		v.inGroups(`node.resources["slots"]`, func(g group) bool { return g.Node.Resources[provider.Slots] != int64(c.PerNode) })...)

	slotless := slices.IndexFunc(v.Groups, func(g group) bool { return g.Node.Resources[provider.Slots] == 0 })
	for i, name := range v.Totals {
		if _, capped := v.policy.Totals[name].Resources[provider.Slots]; capped && slotless >= 0 {
			v.fault(fmt.Sprintf("%stotals[%d]", v.path, i), "its cap on slots leaves out the nodes of %.60q in a real run, "+
				"as a total does not go by the workload: give their slots under node.resources", v.Groups[slotless].Name)
		}
	}
}

// revisions is for the providers whose own controllers roll a changed template.
func (v poolReview) revisions() {
	mayTell := func(g group) bool {
		return !slices.Contains([]string{gkeProvider, gardenerProvider, clusterAPIProvider, rancherProvider}, fold(v.policy.Clouds[g.Cloud].Provider))
	}
	v.moot(v.Replace.Outdated && !v.anyGroup(mayTell), "no provider of this pool tells revisions: remove it, and leave new images to the provider's own controller", "replace.outdated")
}

func (v poolReview) whenRunning() {
	const neverBusy = "a pool with no workload is never busy: give it a workload, or remove it"
	idle := v.Workload == nil
	v.moot(idle, neverBusy, "forceAfter", "drainTimeout", "headroom.share", "replace.forceAfter")
	if idle && v.Headroom.WhileBusy {
		v.fault(v.path+"headroom.whileBusy", "no room is ever kept, as %s", neverBusy)
	}
	hasNoSpot := func(g group) bool {
		return slices.Contains([]string{hetznerProvider, "openstack"}, fold(v.policy.Clouds[g.Cloud].Provider))
	}
	v.moot(true, "this provider has no spot machines: remove it", v.inGroups("node.spot", func(g group) bool { return g.Node.Spot && hasNoSpot(g) })...)
	v.moot(v.Probation > 0 && !v.anyGroup(func(g group) bool { return !hasNoSpot(g) }), "no provider of this pool has spot machines: remove it", "probation")
}

func (v poolReview) onFakes() {
	const unsaid = "a rehearsal asks no cloud, and no group has "
	v.moot(v.Probation > 0 && !v.anyGroup(func(g group) bool { return g.Node.Spot }), unsaid+"node.spot: set that on the spot groups", "probation")
	billed := false
	for _, g := range v.Groups {
		billed = billed || v.policy.billingPeriod(g, fmt.Sprintf("%sgroups[%d]", v.path, g.entry)) > 0
	}
	v.moot(!billed, unsaid+"node.billingPeriod: set that, or remove this", "billingMargin")

	priced := func(g group) bool { return g.Price > 0 }
	if slices.Contains(v.filters(), "cheapest") && !v.anyGroup(priced) {
		v.fault(v.path+"expander", "cheapest has no effect, as %sa price: give each one", unsaid)
	}
	if slices.ContainsFunc(v.policy.Pools, func(pl pool) bool { return slices.ContainsFunc(pl.Groups, priced) }) {
		for i, key := range v.inGroups("price", func(group) bool { return true }) {
			if !v.policy.gives(v.path + key) {
				v.fault(v.path+key, "it is missing, so the cost leaves out the machines of %.60q: give one, or 0 if they are free", v.Groups[i].Name)
			}
		}
	}
	v.moot(v.source() != httpSource, "a rehearsal's jobs tolerate every taint: keep jobs off the group with labels, or put it in a pool of its own",
		v.inGroups("node.taints", func(g group) bool { return len(g.Node.Taints) > 0 })...)
	v.workloadOnFakes()
}

// workloadOnFakes also reports the settings that could not be read, which no factory will.
func (v poolReview) workloadOnFakes() {
	var err error
	switch v.source() {
	case "":
	case httpSource:
		_, err = workloadSettings[settings.HTTP](v.policy, v.index)
	case kubernetesSource:
		var c settings.Kubernetes
		if c, err = workloadSettings[settings.Kubernetes](v.policy, v.index); c.Underused != nil && *c.Underused > 0 {
			v.fault(v.path+"workload.settings", "underused has no effect, as a rehearsal evicts no job: expect a run to free nodes sooner")
		}
	default:
		v.moot(true, "a rehearsal knows only the sources http and kubernetes: say what a node holds under node.resources", "workload.source")
	}
	v.absorb(v.path+"workload", err)
}
