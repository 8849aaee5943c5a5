package kube

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodescale/nodescale/scaler"
)

// failedMoveHolds is how long an owner's pods are left where they are after a move has failed.
const failedMoveHolds = 24 * time.Hour

// moves remembers the owners whose pods did not fit where the model said that they would.
// Without it, a node would be bought for the replacement, and drained in its turn.
type moves struct {
	underWay map[types.UID]*move     // by owner
	stranded map[types.UID]time.Time // by owner
}

// A move has worked once its owner has as many pods as before, on nodes that were there before and are not
// being drained. Pods that wait beyond that number are new demand.
type move struct {
	pods  int
	nodes map[string]*node
	from  map[string]bool
	// mayWait says that the pods were evicted whether or not they had room, as for an interruption or a
	// roll that deletes first. Later nodes then count too, unless a node with room has refused the pods.
	mayWait, refused bool
}

func (x *move) hasArrivedOn(node string) bool {
	return node != "" && !x.from[node] && (x.nodes[node] != nil || x.mayWait && !x.refused)
}

func (m moves) add(owner types.UID, from *node, before *snapshot) {
	if m.underWay[owner] == nil {
		m.underWay[owner] = &move{nodes: before.nodes.byName, from: map[string]bool{}}
		for _, p := range before.pods {
			if p.owner().UID == owner && p.Spec.NodeName != "" && !p.terminating() {
				m.underWay[owner].pods++
			}
		}
	}
	m.underWay[owner].from[from.Name] = true
}

func (m moves) follow(s *snapshot, moving transit) {
	maps.DeleteFunc(m.stranded, func(_ types.UID, at time.Time) bool { return s.now.Sub(at) > failedMoveHolds })
	if len(m.underWay) == 0 {
		return
	}
	settled, waits := map[types.UID]int{}, map[types.UID]bool{}
	for _, p := range s.pods {
		owner, on := p.owner().UID, p.Spec.NodeName
		if x := m.underWay[owner]; x != nil && x.hasArrivedOn(on) && !p.terminating() {
			settled[owner]++
		} else if x != nil && p.unschedulable() {
			waits[owner] = true
		}
	}
	for owner, x := range m.underWay {
		switch {
		case settled[owner] >= x.pods:
			delete(m.stranded, owner)
			delete(m.underWay, owner)
		case waits[owner]:
			m.stranded[owner] = s.now
		case moving[owner] == nil:
			delete(m.underWay, owner)
		}
	}
}

// conclude ends a pass, which tells why nodes were drained and what the trials have found.
func (m moves) conclude(r scaler.Report, s *snapshot, ms machines, all trials) {
	for _, d := range r.Of(scaler.Drain) {
		if d.Reason == scaler.ReasonUnderused || d.Reason == scaler.ReasonMoveBack {
			continue
		}
		for _, id := range d.Instances {
			for _, x := range m.underWay {
				x.mayWait = x.mayWait || ms[id].node != nil && x.from[ms[id].Name]
			}
		}
	}
	for _, w := range s.waiting {
		for _, p := range w.pods {
			if x, t := m.underWay[p.owner().UID], all[w.key]; x != nil && t != nil && len(t.refused) > 0 {
				x.refused = true
			}
		}
	}
}

func (m moves) failed(p *pod) bool {
	_, stranded := m.stranded[p.owner().UID]
	return stranded
}
