package config

import (
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/nodescale/nodescale/provider"
)

// The types here are a stored format: keys may be added, but none may change its meaning.
// A key is its field's name, and schema.json is made from the tags:
//
//	doc   what it is for
//	rule  "required"; "positive" where 0 would be taken for "not set"; or "url" for one with no password

// version is the newest that this release reads.
const version = 1

type file struct {
	Schema      string           `key:"$schema" doc:"Where editors find the schema. It is not read."`
	Version     int              `rule:"required" doc:"The version of this format: 1."`
	Interval    time.Duration    `rule:"positive" doc:"The longest time between passes. The default is 10s."`
	CallTimeout time.Duration    `rule:"positive" doc:"The deadline of each call. The default is 30s."`
	ListingLag  time.Duration    `rule:"positive" doc:"How long a new machine may be missing from a listing. The default is 2m."`
	Backoff     backoff          `doc:"How long a group is avoided after a failure."`
	Pacing      map[string]batch `doc:"Batch limits by name. Each holds for all groups that name it together."`
	Totals      map[string]total `doc:"Caps by name. Each holds for all pools that name it together."`
	Clouds      map[string]cloud `rule:"required" doc:"Accounts by name."`
	Pools       []pool           `rule:"required" doc:"Each is a workload and the groups that may serve it."`
}

type backoff struct {
	Initial       time.Duration `rule:"positive" doc:"The first wait, which doubles with each failure in a row. The default is 2m."`
	Max           time.Duration `rule:"positive" doc:"The longest wait. The default is 30m."`
	Misconfigured time.Duration `rule:"positive" doc:"The wait after a fault that needs a person. The default is 1h."`
}

type batch struct {
	Size       int           `rule:"positive" doc:"The most creates in any span of delay."`
	Delay      time.Duration `rule:"positive" doc:"That span."`
	MaxBooting int           `rule:"positive" doc:"The most machines on their way up."`
}

type total struct {
	Nodes      int                `rule:"positive" doc:"The most nodes."`
	Resources  provider.Resources `doc:"The most of each resource, such as cpu: 200."`
	HourlyCost float64            `rule:"positive" doc:"The most that the nodes may cost for an hour. Every group then needs a price."`
}

type cloud struct {
	Provider string            `rule:"required" doc:"The kind of cloud, as the program names it."`
	Settings yaml.Node         `doc:"The provider's own settings."`
	Secrets  map[string]secret `doc:"Where the provider's secrets are, by name."`
}

type secret struct {
	Env  string `doc:"An environment variable that holds it."`
	File string `doc:"A file that holds it."`
}

type workload struct {
	Source   string            `rule:"required" doc:"The kind of workload, as the program names it."`
	Settings yaml.Node         `doc:"The source's own settings."`
	Secrets  map[string]secret `doc:"Where the source's secrets are, by name."`
}

type pool struct {
	Name     string    `rule:"required" doc:"It appears in reports."`
	Workload *workload `doc:"Where demand comes from. With none, the pool follows its minimum and schedule."`
	Min      int       `doc:"The fewest nodes."`
	Max      int       `rule:"required" doc:"The most nodes."`
	Groups   []group   `rule:"required" doc:"The ways to get nodes. The first listed wins a tie."`

	Expander          []string `doc:"Filters, in order: priority, least-waste, cheapest, balance, fewest-losses. The default is priority, then least-waste."`
	PriorityConfigMap string   `doc:"A file with Cluster Autoscaler's priority ConfigMap, which the priority filter then goes by."`
	Schedule          []rule   `doc:"Rules that change min, max, headroom, paused or noShrink at set times."`
	Headroom          headroom `doc:"Spare room, kept as if more requests were waiting."`

	Totals   []string      `doc:"The totals that its nodes count towards."`
	Paused   bool          `doc:"Orders nothing and removes nothing."`
	NoShrink bool          `doc:"Keeps every working node, and replaces none."`
	MaxAge   time.Duration `rule:"positive" doc:"Replaces each node in the last tenth of this age. The default is never."`
	Replace  replace       `doc:"Which nodes are outdated, and when and how fast nodes are replaced by choice."`

	Pacing        string `doc:"The batch limit for its groups' creates."`
	RemovalPacing string `doc:"The batch limit for its groups' removals."`
	Overflow      bool   `doc:"Lets demand spill into other groups while the preferred one is paced."`
	MoveBack      int    `doc:"How many nodes at a time are replaced by more preferred ones."`
	Hedge         bool   `doc:"Orders overdue machines elsewhere too, and tests a group that has failed with one machine at a time."`
	MaxDraining   int    `rule:"positive" doc:"How many nodes may be closed at once. The default is 10."`

	ProvisionTimeout time.Duration  `rule:"positive" doc:"How long an instance may stay pending. The default is 15m."`
	JoinTimeout      time.Duration  `rule:"positive" doc:"How long a running machine may take to join. The default is 10m."`
	IdleTimeout      *time.Duration `doc:"How long a node must go unneeded. The default is 10m, and 0s means at once."`
	BillingMargin    time.Duration  `rule:"positive" doc:"How close to the end of a paid period an idle node goes. The default is 5m."`
	DrainTimeout     time.Duration  `rule:"positive" doc:"How long a node may take to empty before it is reopened. The default is 1h."`
	ForceAfter       time.Duration  `rule:"positive" doc:"Removes a busy node above a maximum after this long. The default is never."`
	Probation        time.Duration  `doc:"How long a spot group must keep its nodes, from its first or from losing a quarter of them at once, before others no longer stand by."`
}

type headroom struct {
	Resources provider.Resources `rule:"required" doc:"Those of one request."`
	Count     int                `doc:"How many such requests."`
	Share     share              `doc:"Raises the count to this share of the running work, such as 20%."`
	WhileBusy bool               `doc:"Keeps it only while some work runs or waits."`
}

type replace struct {
	Outdated      bool          `doc:"Replaces the nodes that were made from another image or other settings than their group has now."`
	CreatedBefore moment        `doc:"Forces a roll of the nodes that were created before this time, such as 2027-01-04T12:00:00Z."`
	Budget        budget        `doc:"How many nodes are replaced at a time, such as 3 or 10%. The default in a pool that rolls is 10%."`
	Windows       []window      `doc:"The only times at which replacing begins or evicts work. The default is always."`
	DeleteFirst   bool          `doc:"Lets an old node go first where there is no room for it and its replacement."`
	ForceAfter    time.Duration `rule:"positive" doc:"Removes an old node that is still busy this long after it was closed. The default is never."`
}

type window struct {
	Cron   string        `rule:"required" doc:"When it opens, such as 0 2 * * SAT."`
	Length time.Duration `rule:"required" doc:"How long it stays open."`
	Zone   string        `rule:"required" doc:"An IANA zone, such as Europe/Berlin."`
}

type rule struct {
	Name   string        `rule:"required" doc:"Reports say which rule won."`
	Cron   string        `rule:"required" doc:"When the window opens, such as 0 8 * * MON-FRI."`
	Length time.Duration `rule:"required" doc:"How long it stays open."`
	Zone   string        `rule:"required" doc:"An IANA zone, such as Europe/Berlin."`
	Min    *int          `doc:"Replaces the pool's minimum. 0 means 0."`
	Max    *int          `doc:"Lowers the pool's maximum."`
	Lead   time.Duration `doc:"Raises the minimum and the headroom this long before the window opens."`
	Skip   []string      `doc:"Days on which it does not open: 2027-12-24, or 12-24 for every year."`

	Headroom *int `doc:"Replaces the count of the pool's headroom. 0 means 0."`
	Paused   bool `doc:"Pauses the pool."`
	NoShrink bool `doc:"Keeps the pool from shrinking."`
}

type group struct {
	Name        string    `doc:"It is unique in the file, and saved state refers to it."`
	Spec        string    `doc:"Cluster Autoscaler's min:max:type:location:name for Hetzner, in place of those five keys."`
	Cloud       string    `doc:"One of the clouds. It may be left out if there is only one."`
	MachineType string    `doc:"The server type, flavor or machine type."`
	Location    string    `doc:"The zone or data centre."`
	Price       float64   `doc:"The cost of a node for an hour."`
	Settings    yaml.Node `doc:"The provider's own settings for the group."`
	Node        node      `doc:"What a node is like. A rehearsal needs it, since it asks no cloud, and providers take from it what their cloud does not record."`

	MachineTypes []string `doc:"In place of machineType. It makes a group for each, with the type added to the name. All other keys hold for each group."`
	Locations    []string `doc:"In place of location. It makes a group for each, with the location added to the name. All other keys hold for each group."`

	Priority      int    `doc:"Higher is preferred."`
	Min           int    `doc:"The fewest nodes in this group."`
	Max           *int   `doc:"The most nodes in this group. 0 empties it."`
	Pacing        string `doc:"The batch limit for its creates."`
	RemovalPacing string `doc:"The batch limit for its removals."`

	UseAfter time.Duration `doc:"How long demand waits for other groups before this one is used."`

	entry int // its place among the pool's groups in the file, where one entry may stand for several
}

type node struct {
	Resources     provider.Resources `doc:"What it offers, such as cpu: 4 and memory: 16Gi."`
	Labels        map[string]string  `doc:"Its labels."`
	Taints        []taint            `doc:"Its taints."`
	Spot          bool               `doc:"Whether it is a spot machine. On EC2 this buys spot instances."`
	BootTime      *time.Duration     `doc:"How long it takes to come up. The default is 1m."`
	BillingPeriod time.Duration      `doc:"The unit that is paid in full once begun. The default is 1h on Hetzner, and otherwise none."`
}

type taint struct {
	Key    string `rule:"required" doc:"As in Kubernetes."`
	Value  string `doc:"As in Kubernetes."`
	Effect string `rule:"required" doc:"NoSchedule, PreferNoSchedule or NoExecute."`
}
