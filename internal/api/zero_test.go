package api_test

import (
	"context"
	"go/types"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/fake/gcpapi"
	"github.com/nodescale/nodescale/fake/hetznerapi"
	"github.com/nodescale/nodescale/fake/openstackapi"
	"github.com/nodescale/nodescale/fake/sim"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/clusterapi"
	"github.com/nodescale/nodescale/provider/ec2"
	"github.com/nodescale/nodescale/provider/gardener"
	"github.com/nodescale/nodescale/provider/gce"
	"github.com/nodescale/nodescale/provider/gke"
	"github.com/nodescale/nodescale/provider/hetzner"
	"github.com/nodescale/nodescale/provider/openstack"
	"github.com/nodescale/nodescale/provider/rancher"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/scaler/config"
	"github.com/nodescale/nodescale/scaler/config/kubesource"
	"github.com/nodescale/nodescale/scaler/externalgrpc"
	"github.com/nodescale/nodescale/scaler/httpdemand"
	"github.com/nodescale/nodescale/scaler/kube"
	"github.com/nodescale/nodescale/scaler/metrics"
	"github.com/nodescale/nodescale/scaler/status"
	"github.com/nodescale/nodescale/scaler/topology"
	"github.com/nodescale/nodescale/schedule"
)

// scripts are handles on a fake cloud, for tests. They have no error to return, and say how they are made.
func scripts() []reflect.Type {
	return []reflect.Type{reflect.TypeFor[fake.Group](), reflect.TypeFor[ec2api.API](), reflect.TypeFor[gcpapi.API](), reflect.TypeFor[hetznerapi.API](), reflect.TypeFor[openstackapi.API]()}
}

// structs are the other public ones that have methods.
func structs() []reflect.Type {
	return []reflect.Type{
		reflect.TypeFor[expander.Failure](), reflect.TypeFor[provider.Error](), reflect.TypeFor[provider.RemoveError](), reflect.TypeFor[provider.Template](),
		reflect.TypeFor[ratelimit.Batch](), reflect.TypeFor[ratelimit.Limiter](), reflect.TypeFor[ratelimit.Meter](), reflect.TypeFor[ratelimit.Transport](),
		reflect.TypeFor[topology.Rule](), reflect.TypeFor[schedule.Rule](), reflect.TypeFor[schedule.RuleError](), reflect.TypeFor[schedule.Schedule](), reflect.TypeFor[schedule.Window](),
		reflect.TypeFor[scaler.ConfigError](), reflect.TypeFor[scaler.Decision](), reflect.TypeFor[scaler.MemoryStore](),
		reflect.TypeFor[scaler.Report](), reflect.TypeFor[scaler.Scaler](),
		reflect.TypeFor[config.Error](), reflect.TypeFor[config.Fault](), reflect.TypeFor[config.Group](),
		reflect.TypeFor[config.Loader](), reflect.TypeFor[config.Policy](), reflect.TypeFor[config.Section](), reflect.TypeFor[kubesource.Source](),
		reflect.TypeFor[externalgrpc.Server](), reflect.TypeFor[kube.Autoscaler](), reflect.TypeFor[metrics.Collector](),
		reflect.TypeFor[httpdemand.Handler](), reflect.TypeFor[status.Page](),
		reflect.TypeFor[hetzner.Account](), reflect.TypeFor[hetzner.Group](), reflect.TypeFor[ec2.Account](), reflect.TypeFor[ec2.Group](),
		reflect.TypeFor[openstack.Account](), reflect.TypeFor[openstack.Credentials](), reflect.TypeFor[openstack.Group](),
		reflect.TypeFor[gce.Account](), reflect.TypeFor[gce.Autoscaler](), reflect.TypeFor[gce.Diff](), reflect.TypeFor[gce.Group](),
		reflect.TypeFor[gke.Cluster](), reflect.TypeFor[gke.Group](), reflect.TypeFor[gke.SettingError](),
		reflect.TypeFor[clusterapi.Group](), reflect.TypeFor[gardener.Group](), reflect.TypeFor[rancher.Group](),
		reflect.TypeFor[fake.Clock](), reflect.TypeFor[fake.Cloud](), reflect.TypeFor[sim.Sim](),
		reflect.TypeFor[sim.Limits](), reflect.TypeFor[sim.MisfitError](), reflect.TypeFor[sim.Stock](),
	}
}

func TestNoZeroValuePanics(t *testing.T) {
	for _, typ := range structs() {
		for method := range reflect.PointerTo(typ).Methods() {
			args := []reflect.Value{reflect.New(typ)}
			for i := 1; i < method.Type.NumIn(); i++ {
				args = append(args, blank(t, method.Type.In(i)))
			}
			call := method.Func.Call
			if method.Type.IsVariadic() {
				call = method.Func.CallSlice
			}
			assert.NotPanics(t, func() { call(args) }, "%v.%s", typ, method.Name)
		}
	}
}

func TestAFakeAPINeedsNoCloud(t *testing.T) {
	for _, api := range []http.Handler{ec2api.New(nil), gcpapi.New(nil), hetznerapi.New(nil), openstackapi.New(nil)} {
		reply := httptest.NewRecorder()
		api.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/nothing", http.NoBody))
		assert.Contains(t, []int{http.StatusUnauthorized, http.StatusNotFound}, reply.Code, "%T", api)
	}
}

// blank is an argument that says nothing.
func blank(t *testing.T, typ reflect.Type) reflect.Value {
	switch {
	case typ == reflect.TypeFor[context.Context]():
		return reflect.ValueOf(t.Context())
	case typ == reflect.TypeFor[http.ResponseWriter]():
		return reflect.ValueOf(httptest.NewRecorder())
	case typ == reflect.TypeFor[*http.Request]():
		return reflect.ValueOf(httptest.NewRequest(http.MethodGet, "/", http.NoBody)) // with no scheme, it cannot be sent
	case typ.Kind() == reflect.Chan:
		return reflect.MakeChan(reflect.ChanOf(reflect.BothDir, typ.Elem()), 100)
	default:
		return reflect.Zero(typ)
	}
}

func TestEveryStructWithMethodsIsListed(t *testing.T) {
	for _, named := range publicStructs(t) {
		listed := slices.ContainsFunc(slices.Concat(structs(), scripts()), func(typ reflect.Type) bool {
			return typ.PkgPath()+"."+typ.Name() == named.String()
		})
		methods := slices.Collect(types.NewMethodSet(types.NewPointer(named)).Methods())
		assert.Equal(t, slices.ContainsFunc(methods, func(m *types.Selection) bool { return m.Obj().Exported() }), listed, "%v", named)
	}
}
