// Openstack brings up a burst of servers in paced batches, and exits when all are running.
//
//	go run ./examples/openstack -fake
//	OS_CLOUD=… go run ./examples/openstack -flavor … -image … -network …   # this creates real servers
//	OS_CLOUD=… go run ./examples/openstack -flavor … -image … -network … -nodes 0   # and this removes them
package main

import (
	"context"
	"flag"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/openstackapi"
	"github.com/nodescale/nodescale/provider/openstack"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/scaler"
)

func main() {
	useFake, nodes := flag.Bool("fake", false, "use a fake API"), flag.Int("nodes", 9, "servers to have, up to 20")
	flavor, image, network := flag.String("flavor", "small", "name or ID"), flag.String("image", "dummy", "name or ID"), flag.String("network", "net-main", "name or ID")
	flag.Parse()
	if err := run(*useFake, *nodes, openstack.GroupConfig{Name: "burst", Flavor: *flavor, Image: *image, Networks: []string{*network}}); err != nil {
		log.Fatal(err)
	}
}

func run(useFake bool, nodes int, config openstack.GroupConfig) (err error) {
	var credentials openstack.Credentials
	if useFake {
		cloud := fake.NewCloud()
		api := httptest.NewServer(openstackapi.New(cloud))
		defer api.Close()
		cloud.Group("small-az-big").SetBootTime(time.Second)
		credentials.Auth = gophercloud.AuthOptions{IdentityEndpoint: api.URL + "/v3", UserID: "demo", Password: openstackapi.Password}
	} else if credentials, err = openstack.LoadCredentials(""); err != nil {
		return err
	}
	account, err := openstack.NewAccount(openstack.Config{Owner: "nodescale-example"}, credentials)
	if err != nil {
		return err
	}
	group, err := account.Group(config)
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	s, err := scaler.New(scaler.Config{
		Pools:    []scaler.Pool{{Name: "jobs", Max: 20, Workload: scaler.Want(nodes), Groups: []scaler.Group{{Nodes: group}}, Pacing: "nova", IdleTimeout: scaler.Immediately}},
		Pacing:   map[string]ratelimit.Batch{"nova": {Size: 3, Delay: 3 * time.Second, MaxBooting: 6}},
		Interval: 2 * time.Second,
		OnReport: func(r scaler.Report) {
			if g := r.Pools[0].Groups[0]; g.Listed && g.Ready == nodes && g.Size+g.Deleting == nodes {
				log.Printf("%d servers are running", nodes)
				stop()
			}
		},
	})
	if err != nil {
		return err
	}
	return s.Run(ctx)
}
