package kube

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/provider"
)

// interruptKey is the annotation by which anyone can say when a node will be taken away.
const interruptKey = "nodescale/interrupt-at"

// noticeOf returns how long a node usually has left once it gets the taint, or 0 if the taint is
// no notice. None of these taints holds the time itself.
func noticeOf(t corev1.Taint) time.Duration {
	switch t.Key {
	case "cloud.google.com/impending-node-termination":
		return 30 * time.Second // that of a Spot VM, which is the shortest
	case "aws-node-termination-handler/spot-itn", "aws-node-termination-handler/scheduled-maintenance":
		return 2 * time.Minute
	default:
		return 0
	}
}

func hasNotice(n *corev1.Node) bool {
	return n.Annotations[interruptKey] != "" || slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return noticeOf(t) > 0 })
}

// annotatedEnd returns zero if the node has no such annotation, or one that is not valid.
func annotatedEnd(n *corev1.Node) (at time.Time, valid bool) {
	text := strings.TrimSpace(n.Annotations[interruptKey])
	at, err := time.Parse(time.RFC3339, text)
	return at, err == nil || text == ""
}

// interruptAt returns the earliest end that the instance's Node has been told of, or zero. It
// remembers when a taint first showed, so that the time is the same in each pass.
func (ms machines) interruptAt(id string, t provider.Template, now time.Time) time.Time {
	m := ms[id]
	at, _ := annotatedEnd(m.Node)
	var warned time.Time
	for _, taint := range m.Spec.Taints {
		// A taint that every new node has would have the group replaced for ever.
		inborn := slices.ContainsFunc(t.Taints, func(own provider.Taint) bool { return own.Key == taint.Key })
		if noticeOf(taint) == 0 || inborn {
			continue
		}
		warned = cmp.Or(m.warned, now)
		end := warned.Add(noticeOf(taint))
		if !taint.TimeAdded.IsZero() {
			end = taint.TimeAdded.Add(noticeOf(taint))
		}
		at = moment.Sooner(at, end)
	}
	m.warned = warned
	ms[id] = m
	return at
}

// tellBadNotices keeps its own record of what it said, or it would take turns with a node's other events.
func (e *events) tellBadNotices(ctx context.Context, ms machines) {
	told := map[types.UID]string{}
	for _, m := range ms {
		if _, valid := annotatedEnd(m.Node); valid {
			continue
		}
		text := m.Annotations[interruptKey]
		what := warning("InvalidAnnotation", "%s is ignored, as %.60q is no RFC 3339 time: write it as in 2027-01-08T15:04:05Z", interruptKey, text)
		if e.badNotices[m.UID] == text || e.record(ctx, nodeRef(m.node), what) {
			told[m.UID] = text
		}
	}
	e.badNotices = told
}
