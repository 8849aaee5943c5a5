package ec2api

import (
	"encoding/base64"
	"maps"
	"strconv"
	"strings"
	"unicode"
)

const maxUserData, maxTokenLength = 16384, 64

// A launch is one request to RunInstances, and what came of it. EC2 calls it a reservation.
type launch struct {
	token              string
	parameters         string // what a repeat must match
	version            version
	instanceType       instanceType
	subnet             *subnet
	securityGroups     []string
	spot               bool
	minCount, maxCount int
	userData           string
	tags               map[string]map[string]string // by type of resource

	finished chan struct{} // closed once the rest is set
	id       string
	members  []*instance
	refusal  *refusal
}

func (l *launch) group() string { return groupName(l.instanceType.name, l.subnet.zone, l.spot) }

func (l *launch) quota() quota { return quota{l.instanceType.family, l.spot} }

// parseLaunch checks a request. It needs the lock.
func (a *API) parseLaunch(q query) (*launch, error) {
	template, err := a.templateIn(q, "LaunchTemplate.")
	if err != nil {
		return nil, err
	}
	l := &launch{finished: make(chan struct{})}
	if l.version, err = template.resolve(q.Get("LaunchTemplate.Version")); err != nil {
		return nil, err
	}
	readNetwork := func(q query) error { return l.readNetwork(q, a.subnets) }
	for _, read := range []func(query) error{l.readCounts, l.readToken, readNetwork, l.readType, l.readMarket, l.readUserData, l.readTags} {
		if err := read(q); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *launch) readCounts(q query) error {
	l.minCount, l.maxCount = q.number("MinCount"), q.number("MaxCount")
	if l.minCount < 1 || l.maxCount < l.minCount {
		return invalidValue("MinCount must be at least 1, and MaxCount at least MinCount.")
	}
	return nil
}

func (l *launch) readToken(q query) error {
	l.token = q.Get("ClientToken")
	if len(l.token) > maxTokenLength || strings.ContainsFunc(l.token, func(r rune) bool { return r > unicode.MaxASCII }) {
		return invalidValue("A client token can have at most %d ASCII characters.", maxTokenLength)
	}
	// An alias that has moved to another version makes another request.
	parameters := maps.Clone(q.Values)
	parameters.Set("LaunchTemplate.Version", strconv.Itoa(l.version.number))
	l.parameters = parameters.Encode()
	return nil
}

func (l *launch) readNetwork(q query, subnets []*subnet) error {
	id, interfaces := q.Get("SubnetId"), q.members("NetworkInterface")
	l.securityGroups = l.version.SecurityGroups
	switch {
	case id != "" && (l.version.NetworkInterface || len(interfaces) > 0):
		return invalidCombination("Network interfaces and an instance-level subnet ID may not be specified on the same request")
	case len(interfaces) > 0 && !l.version.NetworkInterface && len(l.securityGroups) > 0:
		return invalidCombination("Network interfaces and instance-level security groups may not be specified on the same request")
	case len(interfaces) > 0 && !interfaces[0].Has("DeviceIndex"):
		return missingParameter("DeviceIndex")
	case len(interfaces) > 0:
		id, l.securityGroups = interfaces[0].Get("SubnetId"), interfaces[0].list("SecurityGroupId")
	}
	if id == "" {
		return badRequest("VPCIdNotSpecified", "The account has no default VPC, so the request must name a subnet.")
	}
	found, missing := named([]string{id}, subnets, (*subnet).key)
	if len(missing) > 0 {
		return notFound("InvalidSubnetID.NotFound", "subnet", id)
	}
	l.subnet = found[0]
	return nil
}

func (l *launch) readType(q query) error {
	name := q.Get("InstanceType")
	found, unknown := named([]string{name}, instanceTypes(), instanceType.id)
	if len(unknown) > 0 {
		return invalidValue("Invalid value '%s' for InstanceType.", name)
	}
	l.instanceType = found[0]
	if !l.instanceType.offeredIn(l.subnet.zone) {
		return badRequest("Unsupported", "Your requested instance type (%s) is not supported in your requested Availability Zone (%s).", name, l.subnet.zone)
	}
	return nil
}

func (l *launch) readMarket(q query) error {
	l.spot = l.version.Spot || q.Get("InstanceMarketOptions.MarketType") == "spot"
	const options = "InstanceMarketOptions.SpotOptions."
	if q.Get(options+"SpotInstanceType") == "persistent" || q.Has(options+"InstanceInterruptionBehavior") && q.Get(options+"InstanceInterruptionBehavior") != "terminate" {
		return invalidCombination("This fake has only one-time spot requests that terminate.")
	}
	return nil
}

func (l *launch) readUserData(q query) error {
	l.userData = l.version.UserData
	if !q.Has("UserData") {
		return nil
	}
	data, err := base64.StdEncoding.DecodeString(q.Get("UserData"))
	if err != nil {
		return invalidValue("Invalid BASE64 encoding of user data.")
	}
	if len(data) > maxUserData {
		return invalidValue("User data is limited to %d bytes", maxUserData)
	}
	l.userData = string(data)
	return nil
}
