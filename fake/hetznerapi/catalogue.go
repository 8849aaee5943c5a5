package hetznerapi

import (
	"net/http"
	"strconv"
)

type location struct {
	id         int64
	name, zone string
}

func locations() []location {
	return []location{{1, "fsn1", "eu-central"}, {2, "nbg1", "eu-central"}, {3, "hel1", "eu-central"}, {4, "ash", "us-east"}}
}

func (l location) object() object { return object{"id": l.id, "name": l.name, "network_zone": l.zone} }

type serverType struct {
	id               int64
	name, cpu, arch  string
	cores, gigabytes int
	hourly           string
	withdrawn        bool
}

func serverTypes() []serverType {
	return []serverType{
		{101, "cx22", "shared", "x86", 2, 4, "0.0060", true},
		{102, "cx23", "shared", "x86", 2, 4, "0.0050", false},
		{103, "cax21", "shared", "arm", 4, 8, "0.0100", false},
		{104, "ccx23", "dedicated", "x86", 4, 16, "0.0400", false},
		{105, "ccx33", "dedicated", "x86", 8, 32, "0.0800", false},
	}
}

func (t serverType) listedIn(l location) bool { return t.arch == "x86" || l.zone == "eu-central" }

// object has a price in every location, since a real price does not prove an offer either.
func (t serverType) object() object {
	var prices, offers []object
	for _, l := range locations() {
		prices = append(prices, object{"location": l.name, "price_hourly": object{"net": t.hourly, "gross": t.hourly}})
		offer := object{"id": l.id, "name": l.name, "available": !t.withdrawn, "recommended": false, "deprecation": nil}
		if t.withdrawn {
			offer["deprecation"] = object{"announced": "1999-01-01T00:00:00Z", "unavailable_after": "1999-04-01T00:00:00Z"}
		}
		if t.listedIn(l) {
			offers = append(offers, offer)
		}
	}
	return object{
		"id": t.id, "name": t.name, "cores": t.cores, "memory": t.gigabytes, "disk": 40, "cpu_type": t.cpu,
		"architecture": t.arch, "storage_type": "local", "prices": prices, "locations": offers,
	}
}

func listServerTypes(w http.ResponseWriter, r *http.Request) {
	var found []object
	for _, t := range serverTypes() {
		if wanted(r, "name", t.name) {
			found = append(found, t.object())
		}
	}
	writePage(w, r, "server_types", found)
}

func listLocations(w http.ResponseWriter, r *http.Request) {
	var found []object
	for _, l := range locations() {
		if wanted(r, "name", l.name) {
			found = append(found, l.object())
		}
	}
	writePage(w, r, "locations", found)
}

// refersTo reports whether the reference is the thing's name or its ID.
func refersTo(reference string, id int64, name string) bool {
	return reference == strconv.FormatInt(id, 10) || reference == name && name != ""
}
