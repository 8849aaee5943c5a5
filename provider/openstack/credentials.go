package openstack

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
)

// Credentials are gophercloud's options for reaching one project. They print without
// their secrets.
type Credentials struct {
	Auth     gophercloud.AuthOptions
	Endpoint gophercloud.EndpointOpts
	TLS      *tls.Config // may be nil
}

// String names the cloud and nothing more.
func (c Credentials) String() string { return "credentials for " + c.Auth.IdentityEndpoint }

// GoString is the same as String.
func (c Credentials) GoString() string { return c.String() }

// LogValue is the same as String.
func (c Credentials) LogValue() slog.Value { return slog.StringValue(c.String()) }

// LoadCredentials reads the named cloud from clouds.yaml, wherever OpenStack's tools would
// find it. With no name it takes OS_CLOUD, and with neither the OS_* variables of an openrc.
func LoadCredentials(cloud string) (c Credentials, err error) {
	if cloud = cmp.Or(cloud, os.Getenv("OS_CLOUD")); cloud == "" {
		if c, err = fromVariables(); err != nil {
			return Credentials{}, fmt.Errorf("openstack credentials: %w; source an openrc, or set OS_CLOUD to a cloud in clouds.yaml", err)
		}
		return c, nil
	}
	if c.Auth, c.Endpoint, c.TLS, err = clouds.Parse(clouds.WithCloudName(cloud)); err != nil {
		// The YAML parser quotes values, which may be passwords.
		text := regexp.MustCompile("`[^`]*`").ReplaceAllString(err.Error(), "a value")
		return Credentials{}, fmt.Errorf("openstack credentials for %q: %s; check clouds.yaml, or name it in OS_CLIENT_CONFIG_FILE", cloud, text)
	}
	return c, nil
}

func fromVariables() (c Credentials, err error) {
	env := os.Getenv
	if c.Auth, err = openstack.AuthOptionsFromEnv(); env("OS_PASSWORD") != "" && env("OS_USER_DOMAIN_NAME")+env("OS_USER_DOMAIN_ID") != "" {
		c.Auth, err = fromOpenRC(), nil
	}
	if err != nil {
		return Credentials{}, err
	}
	c.Endpoint = gophercloud.EndpointOpts{Region: env("OS_REGION_NAME"), Availability: gophercloud.Availability(strings.TrimSuffix(env("OS_INTERFACE"), "URL"))}
	if path := env("OS_CACERT"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return Credentials{}, fmt.Errorf("OS_CACERT: %w", err)
		}
		if c.TLS = (&tls.Config{RootCAs: x509.NewCertPool()}); !c.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return Credentials{}, errors.New("OS_CACERT holds no PEM certificate")
		}
	}
	return c, nil
}

// fromOpenRC reads the openrc that Horizon writes. It has separate domains for the user and
// the project, which gophercloud does not look for. Keystone takes an ID or a name, not both.
func fromOpenRC() gophercloud.AuthOptions {
	env := os.Getenv
	auth := gophercloud.AuthOptions{
		IdentityEndpoint: env("OS_AUTH_URL"), Username: env("OS_USERNAME"), Password: env("OS_PASSWORD"),
		DomainID: env("OS_USER_DOMAIN_ID"), Scope: &gophercloud.AuthScope{ProjectID: env("OS_PROJECT_ID")},
	}
	if auth.DomainID == "" {
		auth.DomainName = env("OS_USER_DOMAIN_NAME")
	}
	if scope := auth.Scope; scope.ProjectID == "" {
		scope.ProjectName = env("OS_PROJECT_NAME")
		switch id, name := env("OS_PROJECT_DOMAIN_ID"), env("OS_PROJECT_DOMAIN_NAME"); {
		case id != "":
			scope.DomainID = id
		case name != "":
			scope.DomainName = name
		default:
			scope.DomainID, scope.DomainName = auth.DomainID, auth.DomainName
		}
	}
	return auth
}
