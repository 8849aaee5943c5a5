package ec2api

import "math"

// A quota caps the vCPUs of one family in one market.
type quota struct {
	family string
	spot   bool
}

// SetVCPUQuota caps the vCPUs of the spot or the on-demand instances of a family: "standard",
// "g", "p" or "inf". There is no cap at first, and [fake.Unlimited] lifts one.
func (a *API) SetVCPUQuota(family string, spot bool, vcpus int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.quotas[quota{family, spot}] = vcpus
}

type subnet struct {
	id, zone  string
	addresses int
}

// AddSubnet adds a subnet with addresses for so many instances, and returns its ID.
func (a *API) AddSubnet(zone string, addresses int) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := &subnet{id: a.nextID("subnet"), zone: zone, addresses: addresses}
	a.subnets = append(a.subnets, s)
	return s.id
}

func (s *subnet) key() string { return s.id }

func (a *API) describeSubnets(q query) (object, error) {
	subnets, missing := named(q.list("SubnetId"), a.subnets, (*subnet).key)
	if len(missing) > 0 {
		return nil, notFound("InvalidSubnetID.NotFound", "subnet", missing...)
	}
	return listing[*subnet]{
		set: "subnetSet", key: (*subnet).key,
		fields: fields[*subnet]{"subnet-id": (*subnet).key, "availability-zone": func(s *subnet) string { return s.zone }},
		show: func(s *subnet) object {
			return object{
				"subnetId": s.id, "state": "available", "vpcId": "vpc-0a", "ownerId": a.accountID(),
				"availabilityZone": s.zone, "availabilityZoneId": zoneID(s.zone), "availableIpAddressCount": a.freeAddresses(s),
			}
		},
	}.reply(q, a.behavior, subnets)
}

// used adds up a cost over the instances that exist or are being launched. It needs the lock.
func (a *API) used(cost func(*launch) int) (sum int) {
	for _, in := range a.instances {
		if in.machine.Gone.IsZero() {
			sum += cost(in.launch)
		}
	}
	for l, count := range a.underWay {
		sum += count * cost(l)
	}
	return sum
}

func (a *API) freeAddresses(s *subnet) int {
	return s.addresses - a.used(func(l *launch) int {
		if l.subnet != s {
			return 0
		}
		return 1
	})
}

// roomInQuota is how many more of the launch's instances the vCPU quota allows.
func (a *API) roomInQuota(l *launch) int {
	limit, capped := a.quotas[l.quota()]
	if !capped || limit < 0 {
		return math.MaxInt
	}
	used := a.used(func(other *launch) int {
		if other.quota() != l.quota() {
			return 0
		}
		return other.instanceType.vcpus
	})
	return (limit - used) / l.instanceType.vcpus
}

// allowedCount returns how many instances the quota and the subnet leave a launch.
func (a *API) allowedCount(l *launch) (int, *refusal) {
	least := l.minCount
	if a.behavior.RefuseWholeLaunch {
		least = l.maxCount
	}
	inQuota, inSubnet := a.roomInQuota(l), a.freeAddresses(l.subnet)
	switch {
	case inQuota < least:
		return 0, overQuota(l.spot)
	case inSubnet < least:
		return 0, badRequest("InsufficientFreeAddressesInSubnet", "There are not enough free addresses in subnet '%s' to satisfy the requested number of instances.", l.subnet.id)
	default:
		return min(l.maxCount, inQuota, inSubnet), nil
	}
}
