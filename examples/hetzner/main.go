// Hetzner keeps a number of servers running, falling back across server types and locations.
//
//	go run ./examples/hetzner -fake              # on a fake API, where the first choices sell out
//	HCLOUD_TOKEN=… go run ./examples/hetzner     # on a real project: this creates servers, which cost money
//	HCLOUD_TOKEN=… go run ./examples/hetzner -nodes 0   # and this removes them
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/hetznerapi"
	"github.com/nodescale/nodescale/provider/hetzner"
	"github.com/nodescale/nodescale/scaler"
)

func main() {
	useFake, nodes := flag.Bool("fake", false, "run one pass on a fake API"), flag.Int("nodes", 6, "servers to keep, up to 10")
	flag.Parse()
	if err := run(*useFake, *nodes); err != nil {
		log.Fatal(err)
	}
}

func run(useFake bool, nodes int) error {
	options := []hcloud.ClientOption{hcloud.WithToken(os.Getenv("HCLOUD_TOKEN"))}
	if useFake {
		cloud := fake.NewCloud()
		api := httptest.NewServer(hetznerapi.New(cloud))
		defer api.Close()
		cloud.Group("ccx23-nbg1").SetStock(2)
		cloud.Group("ccx23-fsn1").SetStock(1)
		options = []hcloud.ClientOption{hcloud.WithToken(hetznerapi.Token), hcloud.WithEndpoint(api.URL + "/v1")}
	} else if os.Getenv("HCLOUD_TOKEN") == "" {
		return errors.New("set HCLOUD_TOKEN for a real project, or pass -fake")
	}
	account, err := hetzner.NewAccount(hetzner.Config{Owner: "nodescale-example"}, options...)
	if err != nil {
		return err
	}
	groups, err := account.Groups(hetzner.GroupConfig{Name: "workers", Image: "ubuntu-24.04"}, []string{"ccx23", "ccx33"}, []string{"nbg1", "fsn1"})
	if err != nil {
		return err
	}

	// Idle servers go at once here. Left at their defaults, they would stay for the hour that is paid for.
	pool := scaler.Pool{Name: "workers", Max: 10, Workload: scaler.Want(nodes), IdleTimeout: scaler.Immediately, BillingMargin: time.Hour}
	for i, g := range groups {
		pool.Groups = append(pool.Groups, scaler.Group{Nodes: g, Priority: -i})
	}
	s, err := scaler.New(scaler.Config{Pools: []scaler.Pool{pool}})
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if useFake {
		_, err = s.Reconcile(ctx)
		return err
	}
	return s.Run(ctx)
}
