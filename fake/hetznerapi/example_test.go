package hetznerapi_test

import (
	"context"
	"fmt"
	"net/http/httptest"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/hetznerapi"
)

func Example() {
	cloud := fake.NewCloud()
	server := httptest.NewServer(hetznerapi.New(cloud))
	defer server.Close()
	cloud.Group("ccx23-nbg1").SetStock(0)

	client := hcloud.NewClient(hcloud.WithEndpoint(server.URL+"/v1"), hcloud.WithToken(hetznerapi.Token))
	_, _, err := client.Server.Create(context.Background(), hcloud.ServerCreateOpts{
		Name: "worker", ServerType: &hcloud.ServerType{Name: "ccx23"}, Image: &hcloud.Image{Name: "ubuntu-24.04"}, Location: &hcloud.Location{Name: "nbg1"},
	})
	fmt.Println(err)
	// Output: error during placement (resource_unavailable)
}
