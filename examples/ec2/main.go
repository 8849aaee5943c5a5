// Ec2 keeps a number of instances running on Amazon EC2: spot instances of two types in several
// zones, and on-demand ones while spot has run out.
//
//	go run ./examples/ec2 -fake   # a spot storm on a fake API, in virtual time
//	go run ./examples/ec2 -region eu-west-1 -launch-template workers -subnets subnet-…,subnet-…
//
// The second form uses the SDK's default credentials, and launches instances, which cost money.
// It knows of no work on them. To terminate them, run it again with -nodes 0.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/provider/ec2"
	"github.com/nodescale/nodescale/scaler"
)

const owner = "nodescale-example"

// A fleet says what to keep running, and where.
type fleet struct {
	nodes          int
	launchTemplate string
	subnets        []string
}

// pool prefers spot, and spreads it over the zones so that one zone's storm takes only a part.
func (f fleet) pool(account *ec2.Account, work scaler.Workload) (scaler.Pool, error) {
	spot, err := account.Groups(ec2.GroupConfig{Name: "spot", LaunchTemplate: f.launchTemplate, Spot: true}, []string{"m5.large", "m6i.large"}, f.subnets)
	if err != nil {
		return scaler.Pool{}, err
	}
	onDemand, err := account.Groups(ec2.GroupConfig{Name: "on-demand", LaunchTemplate: f.launchTemplate}, []string{"m5.large"}, f.subnets)
	if err != nil {
		return scaler.Pool{}, err
	}
	pool := scaler.Pool{
		Name: "workers", Workload: work, Max: 2*f.nodes + 1, // an instance and its replacement run side by side
		Expander: expander.Chain(expander.Priority(), expander.Balance()), MoveBack: f.nodes, IdleTimeout: scaler.Immediately,
	}
	for _, g := range spot {
		pool.Groups = append(pool.Groups, scaler.Group{Nodes: g, Priority: 1})
	}
	for _, g := range onDemand {
		pool.Groups = append(pool.Groups, scaler.Group{Nodes: g})
	}
	return pool, nil
}

func main() {
	var f fleet
	useFake := flag.Bool("fake", false, "rehearse a spot storm on a fake API")
	region := flag.String("region", "", "a real region, such as eu-west-1")
	subnets := flag.String("subnets", "", "the IDs of its subnets, with commas between them")
	flag.StringVar(&f.launchTemplate, "launch-template", "", "the name or ID of a launch template with an x86 image")
	flag.IntVar(&f.nodes, "nodes", 6, "instances to keep in a real region")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := errors.New("pass -region, -launch-template and -subnets for a real account, or -fake")
	if *useFake {
		err = rehearse(ctx, os.Stdout)
	} else if *region != "" && *subnets != "" && f.launchTemplate != "" {
		f.subnets = strings.Split(*subnets, ",")
		err = run(ctx, *region, f)
	}
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, region string, f fleet) error {
	sdk, err := config.LoadDefaultConfig(ctx, config.WithRegion(region))
	if err != nil {
		return err
	}
	account, err := ec2.NewAccount(ec2.Config{Owner: owner}, sdk)
	if err != nil {
		return err
	}
	// Give it a scaler.Queue over your own jobs, and a busy instance stays until EC2 takes it.
	pool, err := f.pool(account, scaler.Want(f.nodes))
	if err != nil {
		return err
	}
	s, err := scaler.New(scaler.Config{Pools: []scaler.Pool{pool}})
	if err != nil {
		return err
	}
	return s.Run(ctx)
}
