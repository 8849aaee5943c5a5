// Package settings has the keys that a policy file takes under "settings", for each provider and
// source under scaler/config. They are apart from those packages so that schema.json can be
// made without any SDK.
//
// Like the rest of a policy they are a stored format, and they take the same tags.
package settings

import (
	"time"

	"github.com/nodescale/nodescale/provider"
)

// Budget converts to a ratelimit.Budget.
type Budget struct {
	Requests int           `rule:"positive" doc:"The most requests in any span of per."`
	Per      time.Duration `rule:"positive" doc:"That span."`
	Burst    int           `rule:"positive" doc:"How many of them may go at once. The default is a tenth."`
}

// Hetzner is a project at Hetzner Cloud.
type Hetzner struct {
	Owner    string `doc:"Tells this fleet from any other in the project, such as a cluster's name."`
	Account  string `doc:"A name for the account, whose limits its projects share. The default is the cloud's name."`
	Endpoint string `rule:"url" doc:"The URL of the API. The default is Hetzner's own."`
	Budget   Budget `doc:"This program's share of the requests. The default is 1800 an hour."`
}

// HetznerGroup is a group of its servers.
type HetznerGroup struct {
	Image           string            `doc:"The image, by name or ID."`
	ImageSelector   string            `doc:"In place of image, a label selector. The newest snapshot that matches is taken."`
	UserDataFile    string            `doc:"A file with the user data. It is read again for each server."`
	UserDataURL     string            `rule:"url" doc:"In place of userDataFile, a URL that gets a POST with each machine's name and group, and answers with its user data."`
	UserDataVersion string            `doc:"Any text. Changing it makes the machines outdated. The default is the content of userDataFile when the policy is loaded."`
	SSHKeys         []string          `doc:"SSH keys, by name or ID."`
	Networks        []string          `doc:"Networks, by name or ID."`
	Subnet          string            `doc:"The IP range of a subnet in one of the networks, such as 10.0.2.0/24. By default Hetzner chooses."`
	Firewalls       []string          `doc:"Firewalls, by name or ID."`
	PlacementGroup  string            `doc:"A placement group, by name or ID."`
	NoPublicIPv4    bool              `doc:"Gives the servers no public IPv4 address."`
	NoPublicIPv6    bool              `doc:"Gives the servers no public IPv6 address."`
	Labels          map[string]string `doc:"Labels for the servers."`
	Adopt           string            `doc:"A node group of Cluster Autoscaler, whose servers then count as this group's."`
}

// OpenStack is a project in one region.
type OpenStack struct {
	Owner  string `doc:"Tells this fleet from any other in the project, such as a cluster's name."`
	Cloud  string `doc:"Its name in clouds.yaml. The default is OS_CLOUD, or else the OS_* variables."`
	Budget Budget `doc:"This program's share of the requests. The default is 600 a minute."`
}

// OpenStackGroup is a group of its servers.
type OpenStackGroup struct {
	Image           string            `doc:"The image, by name or ID."`
	UserDataFile    string            `doc:"A file with the user data. It is read again for each server."`
	UserDataURL     string            `rule:"url" doc:"In place of userDataFile, a URL that gets a POST with each machine's name and group, and answers with its user data."`
	UserDataVersion string            `doc:"Any text. Changing it makes the machines outdated. The default is the content of userDataFile when the policy is loaded."`
	Networks        []string          `doc:"Networks, by name or ID."`
	SecurityGroups  []string          `doc:"Security groups for the servers."`
	KeyPair         string            `doc:"The name of a key pair."`
	ServerGroup     string            `doc:"A server group for the servers to join."`
	BootVolumeGB    int               `doc:"Boots each server from a volume of this size."`
	BootVolumeType  string            `doc:"The type of that volume."`
	Metadata        map[string]string `doc:"Metadata for the servers."`
}

// EC2 is an AWS account in one region.
type EC2 struct {
	Owner    string `doc:"Tells this fleet from any other in the account and region, such as a cluster's name."`
	Region   string `doc:"The region, such as eu-west-1."`
	Endpoint string `rule:"url" doc:"The URL of the API. The default is the region's own."`
	Budget   Budget `doc:"This program's share of the requests. The default is 600 a minute."`
}

// EC2Group is a group of its instances.
type EC2Group struct {
	LaunchTemplate        string            `doc:"The launch template, by name or ID."`
	LaunchTemplateVersion string            `doc:"A number, $Latest or $Default. The default is $Default."`
	Subnets               map[string]string `doc:"The ID of a subnet for each zone, such as eu-west-1a: subnet-0123456789abcdef0. The group's location chooses one."`
	UserDataFile          string            `doc:"A file with user data in place of the launch template's. It is read again for each launch call."`
	UserDataURL           string            `rule:"url" doc:"In place of userDataFile, a URL that gets a POST with each machine's name and group, and answers with its user data."`
	UserDataVersion       string            `doc:"Any text. Changing it makes the machines outdated. The default is the content of userDataFile when the policy is loaded."`
	Tags                  map[string]string `doc:"Tags for the instances, their volumes and their network interfaces."`
}

// GCE is a project in Compute Engine.
type GCE struct {
	Project  string `doc:"The project's ID, not its number."`
	Endpoint string `rule:"url" doc:"The URL of the API. The default is Google's own."`
	Budget   Budget `doc:"This program's share of the requests. The default is 600 a minute."`
}

// GCEGroup is one of its managed instance groups.
type GCEGroup struct {
	InstanceGroup   string `doc:"The managed instance group. The default is the group's name."`
	UserDataFile    string `doc:"A file with the metadata user-data. It is read again for each member."`
	UserDataURL     string `rule:"url" doc:"In place of userDataFile, a URL that gets a POST with each machine's name and group, and answers with its user data."`
	UserDataVersion string `doc:"Any text. Changing it makes the machines outdated. The default is the content of userDataFile when the policy is loaded."`
}

// GKE is a cluster.
type GKE struct {
	Project         string `doc:"The project's ID, not its number."`
	Location        string `doc:"The cluster's zone or region."`
	Cluster         string `doc:"The cluster's name."`
	Endpoint        string `rule:"url" doc:"The URL of the GKE API. The default is Google's own."`
	ComputeEndpoint string `rule:"url" doc:"The URL of the Compute Engine API. The default is Google's own."`
	Budget          Budget `doc:"This program's share of the requests to Compute Engine. The default is 600 a minute."`
}

// GKEGroup is one zone of a node pool.
type GKEGroup struct {
	Pool string `doc:"The node pool. The group's location is one of its zones."`
}

// Machines is a cluster that holds the Machines of Gardener, Cluster API or Rancher.
type Machines struct {
	Namespace  string `doc:"The namespace of the Machines."`
	Kubeconfig string `doc:"The kubeconfig file of the cluster that holds them. The default is the program's own."`
}

// DeploymentGroup is a group of Gardener or Cluster API.
type DeploymentGroup struct {
	MachineDeployment string `doc:"The MachineDeployment. The default is the group's name."`
}

// RancherGroup is a machine pool.
type RancherGroup struct {
	Cluster string `doc:"The cluster that has the machine pool."`
	Pool    string `doc:"The machine pool. The default is the group's name."`
}

// HTTP is demand that is read from a URL.
type HTTP struct {
	URL       string `doc:"Where to ask for the demand."`
	PerNode   int    `rule:"positive" doc:"How many jobs a node holds. The default is its slots, or else 1."`
	Closes    bool   `doc:"Has each node closed, by a POST to the URL, before it goes."`
	TellsGone bool   `doc:"Posts each node that no longer exists to the URL, so that its registration can be deleted."`
}

// Kubernetes is demand that comes from a cluster's pods.
type Kubernetes struct {
	Underused *float64           `doc:"The share of a node up to which it goes if its pods fit elsewhere. The default is 0.5."`
	Reserved  provider.Resources `doc:"What the system takes from a node, until the group has had one to learn from."`
	Patience  time.Duration      `rule:"positive" doc:"How long the scheduler gets to bind a pod to room that suits it. The default is 30s."`

	ExpendableBelow   *int `doc:"The priority under which a pod neither gets a node nor keeps one. The default is -10."`
	EvictLocalStorage bool `doc:"Lets pods be evicted that have a hostPath volume or an emptyDir, whose data is then lost."`
}
