package faults

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/scaler/topology"
)

// A cluster is the nodes and pods that a pool's rules count. It enforces them with
// no code of the planner's, so that the two can disagree.
type cluster struct {
	sites []site
	pods  []pod
}

// A site is a node that has joined, or one that might.
type site struct {
	group *group
	id    string
}

// A pod is a job, and where it is at one moment. The site is zero while it waits.
type pod struct {
	*job
	site
	pool int
}

// domain is empty if the site is in none.
func (s site) domain(over string) string {
	switch cmp.Or(over, topology.Location) {
	case topology.Node:
		return s.id
	case rack:
		return s.group.rack
	default:
		return s.group.template.Location
	}
}

func (j *job) has(tag string) bool { return j.app != nil && slices.Contains(j.app.tags, tag) }

func (j *job) hasRules() bool { return !j.evicted && j.app != nil && len(j.app.rules) > 0 }

func (w *workload) cluster() (c cluster) {
	for _, pool := range w.pools {
		if w.apps == nil || pool != w && !w.oneCluster {
			continue
		}
		for _, m := range pool.nodes {
			if pool.joined(m) {
				c.sites = append(c.sites, site{m.group, m.ID})
			}
		}
		for _, j := range pool.jobs {
			if j.node == nil {
				c.pods = append(c.pods, pod{job: j, pool: pool.index})
			} else if pool.joined(j.node) && j.end.After(time.Now()) {
				c.pods = append(c.pods, pod{j, site{j.node.group, j.node.ID}, pool.index})
			}
		}
	}
	return c
}

// count is how many pods with the rule's tag each domain has.
func (c cluster) count(r topology.Rule) map[string]int {
	counts := map[string]int{}
	for _, s := range c.sites {
		counts[s.domain(r.Over)] = 0
	}
	for _, p := range c.pods {
		if p.group != nil && p.has(r.Tag) {
			counts[p.domain(r.Over)]++
		}
	}
	delete(counts, "")
	return counts
}

func (w *workload) lets(j *job, s site) bool { return j.app == nil || w.cluster().lets(j, s) }

// lets reports whether the job's rules let it start on the site, which need not be in the cluster yet.
func (c cluster) lets(j *job, s site) bool {
	return j.app == nil || !slices.ContainsFunc(j.app.rules, func(r topology.Rule) bool { return !c.keeps(r, j, s.domain(r.Over)) })
}

func (c cluster) keeps(r topology.Rule, j *job, domain string) bool {
	if domain == "" {
		return r.Kind == topology.Apart
	}
	counts := c.count(r)
	counts[domain] += 0 // a new node may make a new domain
	here := counts[domain]
	least, most := here, here
	for _, n := range counts {
		least, most = min(least, n), max(most, n)
	}
	switch r.Kind {
	case topology.Apart:
		return here == 0
	case topology.Together:
		return here > 0 || most == 0 && j.has(r.Tag)
	default:
		if len(counts) < r.MinDomains {
			least = 0
		}
		if j.has(r.Tag) {
			here++
		}
		return here-least <= cmp.Or(r.MaxSkew, 1)
	}
}

// surveys reports whether the pool's rules come with a survey. They do if its cluster has nodes of other groups.
func (w *workload) surveys() bool {
	dropped := func(m *machine) bool { return m.Group == w.policy.pools[w.index].dropped && w.joined(m) }
	return w.oneCluster || slices.ContainsFunc(w.nodes, dropped)
}

// surveyed returns each app's rules, with what they count on nodes that are not in the fleet.
func (w *workload) surveyed(c cluster, f scaler.Fleet) map[*app][]topology.Rule {
	if w.apps == nil {
		return nil
	}
	own := func(s site) bool {
		return s.group == nil || slices.ContainsFunc(f.Nodes, func(n scaler.Node) bool { return n.ID == s.id })
	}
	others := cluster{slices.DeleteFunc(slices.Clone(c.sites), own), slices.DeleteFunc(slices.Clone(c.pods), func(p pod) bool { return own(p.site) })}
	rules := map[*app][]topology.Rule{}
	for _, a := range slices.DeleteFunc(slices.Clone(w.apps[w.index]), func(a *app) bool { return a == nil }) {
		for _, r := range a.rules {
			if w.surveys() {
				r.Survey = &topology.Survey{Elsewhere: others.count(r)}
			}
			rules[a] = append(rules[a], r)
		}
	}
	return rules
}
