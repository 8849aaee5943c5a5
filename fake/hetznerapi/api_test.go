package hetznerapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/hetznerapi"
)

type reply struct {
	Error   struct{ Code, Message string }
	Servers []struct{ Name string }
	status  int
	header  http.Header
}

func (r reply) String() string { return fmt.Sprint(r.status, " ", r.Error.Code, " ", r.Error.Message) }

func call(t *testing.T, api http.Handler, request, body string) reply {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, recorder := httptest.NewRequest(method, "/v1"+path, strings.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Authorization", "Bearer "+hetznerapi.Token)
	api.ServeHTTP(recorder, req)
	r := reply{status: recorder.Code, header: recorder.Header()}
	require.NoError(t, json.Unmarshal(recorder.Body.Bytes(), &r))
	return r
}

// create sends a good request with some fields replaced.
func create(t *testing.T, api http.Handler, fields string) reply {
	t.Helper()
	return call(t, api, "POST /servers", `{"name": "a", "server_type": "cx23", "image": "ubuntu-24.04", `+fields+`}`)
}

func TestItRejectsWhatHetznerRejects(t *testing.T) {
	api := hetznerapi.New(fake.NewCloud())
	network := api.AddNetwork("europe", "eu-central")
	require.Equal(t, http.StatusCreated, create(t, api, `"name": "taken"`).status)
	for fields, want := range map[string]string{
		`"name": "taken"`:                                           "409 uniqueness_error",
		`"name": "under_score"`:                                     "422 invalid_input invalid input in field 'name'",
		`"labels": {"k": "a b"}`:                                    "422 invalid_input",
		`"server_type": "cx11"`:                                     "404 not_found server type not found",
		`"server_type": "cx22"`:                                     "422 invalid_input unsupported location",
		`"location": "mars"`:                                        "404 not_found datacenter not found",
		`"image": "plan9"`:                                          "422 invalid_input image not found",
		`"ssh_keys": ["nope"]`:                                      "404 not_found SSH key not found",
		`"networks": [1,2,3,4]`:                                     "403 resource_limit_exceeded",
		`"networks": ["by-name"]`:                                   "400 json_error",
		`"server_type": "cax21", "location": "ash"`:                 "422 invalid_input unsupported location",
		`"user_data": "` + strings.Repeat("x", 32769) + `"`:         "422 invalid_input invalid input in field 'user_data'",
		fmt.Sprintf(`"location": "ash", "networks": [%d]`, network): "422 no_subnet_available",
	} {
		assert.Contains(t, create(t, api, fields).String(), want)
	}
	for request, want := range map[string]string{
		"GET /actions":                     "410 deprecated_api_endpoint",
		"GET /datacenters":                 "410 deprecated_api_endpoint",
		"DELETE /servers/1":                "404 not_found server not found",
		"GET /servers?label_selector=k%3D": "422 invalid_input",
	} {
		assert.Contains(t, call(t, api, request, "").String(), want)
	}
	assert.Len(t, api.Servers(), 1)

	recorder := httptest.NewRecorder()
	api.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/v1/servers", nil))
	assert.Equal(t, http.StatusUnauthorized, recorder.Code)
}

func TestSelectorsAndPages(t *testing.T) {
	api := hetznerapi.New(fake.NewCloud())
	create(t, api, `"name": "a", "labels": {"k": "1", "j": ""}`)
	create(t, api, `"name": "b", "labels": {"k": "2"}`)
	create(t, api, `"name": "c"`)
	for selector, want := range map[string]string{"k=1": "[{a}]", "k!=1": "[{b}]", "!k": "[{c}]", "k in (1, 2),!j": "[{b}]", "k notin (2)": "[{a}]"} {
		assert.Equal(t, want, fmt.Sprint(call(t, api, "GET /servers?label_selector="+url.QueryEscape(selector), "").Servers), selector)
	}
	for i := range 60 {
		create(t, api, fmt.Sprintf(`"name": "s%d"`, i))
	}
	for query, want := range map[string]int{"": 25, "per_page=500": 50, "per_page=50&page=2": 13, "page=9": 0} {
		assert.Len(t, call(t, api, "GET /servers?"+query, "").Servers, want, query)
	}
}

func TestTheAllowanceRefillsOneRequestASecond(t *testing.T) {
	clock := fake.NewClock(time.Unix(1e9, 0))
	api := hetznerapi.New(fake.NewCloud(fake.WithClock(clock)))
	for range 3600 {
		require.Equal(t, http.StatusOK, call(t, api, "GET /locations", "").status)
	}
	r := call(t, api, "GET /locations", "")
	assert.Equal(t, "rate_limit_exceeded", r.Error.Code)
	assert.Equal(t, []string{"0", "1000003600"}, []string{r.header.Get("RateLimit-Remaining"), r.header.Get("RateLimit-Reset")})
	clock.Advance(time.Second)
	assert.Equal(t, http.StatusOK, call(t, api, "GET /locations", "").status)
}
