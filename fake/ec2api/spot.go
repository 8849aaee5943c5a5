package ec2api

import (
	"slices"
	"strconv"
	"time"
)

// noticePeriod is how long before it takes a spot instance EC2 says so.
const noticePeriod = 2 * time.Minute

// A spotRequest is what EC2 keeps beside each spot instance.
type spotRequest struct {
	*instance
	state, status string
	updated       time.Time
}

func (in *instance) spotRequestAt(now time.Time) spotRequest {
	m := in.machine
	marked := m.InterruptAt.Add(-noticePeriod)
	switch {
	case !m.Removed.IsZero():
		return spotRequest{in, "closed", "instance-terminated-by-user", m.Removed}
	case !m.Gone.IsZero():
		return spotRequest{in, "closed", "instance-terminated-no-capacity", m.Gone}
	case !m.InterruptAt.IsZero() && !marked.After(now):
		return spotRequest{in, "active", "marked-for-termination", marked}
	default:
		return spotRequest{in, "active", "fulfilled", m.Created}
	}
}

func (r spotRequest) key() string { return r.spotRequestID }

func (r spotRequest) object() object {
	return object{
		"spotInstanceRequestId": r.spotRequestID, "instanceId": r.id, "type": "one-time", "state": r.state, "createTime": r.machine.Created,
		"status": object{"code": r.status, "updateTime": r.updated}, "instanceInterruptionBehavior": "terminate",
		"launchedAvailabilityZone": r.subnet.zone, "tagSet": tagSet(r.tags[spotRequestResource]),
	}
}

func (a *API) describeSpotRequests(q query) (object, error) {
	if err := checkIDsOrPages(q, "SpotInstanceRequestId"); err != nil {
		return nil, err
	}
	var requests []spotRequest
	for _, in := range a.known() {
		if in.spot {
			requests = append(requests, in.spotRequestAt(a.backend.Cloud.Now()))
		}
	}
	requests, missing := named(q.list("SpotInstanceRequestId"), requests, spotRequest.key)
	if len(missing) > 0 {
		return nil, notFound("InvalidSpotInstanceRequestID.NotFound", "spot instance request", missing...)
	}
	return listing[spotRequest]{
		set: "spotInstanceRequestSet", key: spotRequest.key, show: spotRequest.object,
		tags: func(r spotRequest) map[string]string { return r.tags[spotRequestResource] },
		fields: fields[spotRequest]{
			"spot-instance-request-id": spotRequest.key,
			"instance-id":              func(r spotRequest) string { return r.id },
			"state":                    func(r spotRequest) string { return r.state },
			"status-code":              func(r spotRequest) string { return r.status },
		},
	}.reply(q, a.behavior, requests)
}

// A spotPrice is the price of an offering with one operating system.
type spotPrice struct {
	offering
	product string
	price   float64
}

// spotPrices rise by a twentieth from each zone to the next, and double for Windows.
func spotPrices() (all []spotPrice) {
	for _, o := range offerings(zones()) {
		linux := o.spotPrice * (1 + float64(slices.Index(zones(), o.location))/20)
		all = append(all, spotPrice{o, "Linux/UNIX", linux}, spotPrice{o, "Windows", 2 * linux})
	}
	return all
}

func (a *API) describeSpotPrices(q query) (object, error) {
	leftOut := func(wanted []string, value string) bool { return len(wanted) > 0 && !slices.Contains(wanted, value) }
	prices := slices.DeleteFunc(spotPrices(), func(p spotPrice) bool {
		return leftOut(q.list("InstanceType"), p.name) || leftOut(q.list("ProductDescription"), p.product) || leftOut(q.Values["AvailabilityZone"], p.location)
	})
	since := a.backend.Cloud.Now().Add(-time.Hour).Truncate(time.Hour)
	return listing[spotPrice]{
		set: "spotPriceHistorySet", key: func(p spotPrice) string { return p.key() + " " + p.product },
		fields: fields[spotPrice]{"instance-type": spotPrice.id, "availability-zone": spotPrice.place, "product-description": func(p spotPrice) string { return p.product }},
		show: func(p spotPrice) object {
			return object{
				"instanceType": p.name, "availabilityZone": p.location, "productDescription": p.product,
				"spotPrice": strconv.FormatFloat(p.price, 'f', 6, 64), "timestamp": since,
			}
		},
	}.reply(q, a.behavior, prices)
}
