// Package nodescale is a library from which a controller can assemble a node
// autoscaler. This package holds no code; it is the tour.
//
// # The whole
//
// Start at [github.com/nodescale/nodescale/scaler]. Give it pools, each a
// workload and the node groups that may serve it, and call Reconcile from your own
// controller or let Run loop. It falls back when a machine type sells out, paces
// bursts, follows schedules, shrinks without killing work, and gives a reason for
// each decision.
//
// # The parts
//
// Each is useful alone, and none starts anything when imported.
//
//   - [github.com/nodescale/nodescale/provider] is the vocabulary: node groups,
//     instances, and errors that tell a stockout from a quota.
//   - [github.com/nodescale/nodescale/expander] chooses the group to grow, and
//     remembers which to avoid.
//   - [github.com/nodescale/nodescale/schedule] turns cron windows into node
//     counts, zero included.
//   - [github.com/nodescale/nodescale/ratelimit] limits creates in batches, and
//     requests beneath an SDK.
//
// # The clouds
//
// [github.com/nodescale/nodescale/provider/ec2],
// [github.com/nodescale/nodescale/provider/hetzner],
// [github.com/nodescale/nodescale/provider/openstack],
// [github.com/nodescale/nodescale/provider/gce] and
// [github.com/nodescale/nodescale/provider/gke] make node groups of real machines.
// [github.com/nodescale/nodescale/provider/gardener],
// [github.com/nodescale/nodescale/provider/clusterapi] and
// [github.com/nodescale/nodescale/provider/rancher] make them of Machines, and
// [github.com/nodescale/nodescale/scaler/kube] scales any of them for a cluster's pending
// pods. [github.com/nodescale/nodescale/scaler/externalgrpc] offers them to Cluster
// Autoscaler instead. Only these, and their packages for policy files, pull in an SDK.
//
// # For a platform
//
//   - [github.com/nodescale/nodescale/scaler/config] reads a policy from a file.
//     Each cloud and each source of demand has a package beneath it, so a program
//     compiles only those that it names.
//   - [github.com/nodescale/nodescale/scaler/httpdemand] carries demand over HTTP,
//     from a service in any language.
//   - [github.com/nodescale/nodescale/scaler/status] serves the last report and a
//     health check.
//   - [github.com/nodescale/nodescale/scaler/metrics] shows what it does in Prometheus.
//
// # Before the bad day
//
//   - [github.com/nodescale/nodescale/fake] is a cloud that misbehaves on request.
//   - [github.com/nodescale/nodescale/fake/hetznerapi],
//     [github.com/nodescale/nodescale/fake/ec2api],
//     [github.com/nodescale/nodescale/fake/gcpapi] and
//     [github.com/nodescale/nodescale/fake/openstackapi] put a cloud's HTTP API on it.
//   - [github.com/nodescale/nodescale/fake/sim] runs a policy against a week of
//     jobs in a unit test, and [github.com/nodescale/nodescale/fake/sim/tune]
//     searches for its cheapest settings.
//   - [github.com/nodescale/nodescale/provider/providertest] holds a provider of
//     your own to the contract.
//
// To see it work, run:
//
//	go run ./examples/stockout
package nodescale
