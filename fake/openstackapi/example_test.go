package openstackapi_test

import (
	"context"
	"fmt"
	"net/http/httptest"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/openstackapi"
)

func Example() {
	api := openstackapi.New(fake.NewCloud())
	server := httptest.NewServer(api)
	defer server.Close()

	ctx := context.Background()
	client, err := openstack.AuthenticatedClient(ctx, gophercloud.AuthOptions{IdentityEndpoint: server.URL + "/v3", UserID: "demo", Password: openstackapi.Password})
	if err != nil {
		panic(err)
	}
	compute, err := openstack.NewComputeV2(client, gophercloud.EndpointOpts{})
	if err != nil {
		panic(err)
	}
	_, err = servers.Create(ctx, compute, servers.CreateOpts{
		Name: "worker", FlavorRef: "flavor-small", ImageRef: api.AddImage("talos"), Networks: []servers.Network{{UUID: api.AddNetwork("cluster", 250)}},
	}, nil).Extract()
	fmt.Println(err, api.Servers()[0].Name)
	// Output: <nil> worker
}
