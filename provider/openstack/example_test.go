package openstack_test

import (
	"context"
	"fmt"
	"net/http/httptest"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/openstackapi"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/openstack"
)

func Example() {
	server := httptest.NewServer(openstackapi.New(fake.NewCloud()))
	defer server.Close()
	// For a real cloud, get these from openstack.LoadCredentials.
	credentials := openstack.Credentials{Auth: gophercloud.AuthOptions{IdentityEndpoint: server.URL + "/v3", UserID: "demo", Password: openstackapi.Password}}

	account, err := openstack.NewAccount(openstack.Config{Owner: "prod-cluster"}, credentials)
	if err != nil {
		panic(err)
	}
	group, err := account.Group(openstack.GroupConfig{
		Name: "workers", Flavor: "medium", Image: "dummy", Networks: []string{"net-main"}, Zone: "az-big",
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(group.Grow(context.Background(), provider.Order{ID: "first", Count: 2}))
	// Output: 2 <nil>
}

func ExampleClassify() {
	err := openstack.Classify(gophercloud.ErrUnexpectedResponseCode{
		Actual: 403, Body: []byte(`{"forbidden": {"code": 403, "message": "Maximum number of ports exceeded"}}`),
	})
	fmt.Println(err)
	// Output: quota (ports): Maximum number of ports exceeded [403]
}
