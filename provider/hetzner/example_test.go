package hetzner_test

import (
	"context"
	"fmt"
	"net/http/httptest"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/hetznerapi"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/hetzner"
)

func ExampleAccount_Groups() {
	server := httptest.NewServer(hetznerapi.New(fake.NewCloud()))
	defer server.Close()
	options := []hcloud.ClientOption{hcloud.WithToken(hetznerapi.Token), hcloud.WithEndpoint(server.URL + "/v1")}

	account, err := hetzner.NewAccount(hetzner.Config{Owner: "prod-cluster"}, options...)
	if err != nil {
		panic(err)
	}
	groups, err := account.Groups(
		hetzner.GroupConfig{Name: "workers", Image: "ubuntu-24.04"},
		[]string{"ccx23", "cax21"}, []string{"nbg1", "fsn1"},
	)
	if err != nil {
		panic(err)
	}
	for _, g := range groups {
		t, err := g.Template(context.Background())
		fmt.Println(g.Name(), t.Capacity, t.Price, err)
	}
	// Output:
	// workers-ccx23-nbg1 cpu=4 memory=16Gi 0.04 <nil>
	// workers-ccx23-fsn1 cpu=4 memory=16Gi 0.04 <nil>
	// workers-cax21-nbg1 cpu=4 memory=8Gi 0.01 <nil>
	// workers-cax21-fsn1 cpu=4 memory=8Gi 0.01 <nil>
}

func ExampleClassify() {
	err := hetzner.Classify(hcloud.Error{Code: "resource_unavailable", Message: "server location disabled"})
	fmt.Println(provider.ClassOf(err), provider.ScopeOf(err))
	// Output: capacity location
}
