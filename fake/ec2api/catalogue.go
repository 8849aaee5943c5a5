package ec2api

import (
	"slices"
	"strings"
)

func zones() []string { return []string{Region + "a", Region + "b", Region + "c"} }

func zoneID(zone string) string {
	return "use1-az" + string(rune('1'+slices.Index(zones(), zone)))
}

type instanceType struct {
	name, family, arch string
	vcpus, memoryMiB   int
	gpus               float64
	spotPrice          float64 // in the first zone
}

func instanceTypes() []instanceType {
	return []instanceType{
		{"m5.large", "standard", "x86_64", 2, 8192, 0, 0.04},
		{"m5.xlarge", "standard", "x86_64", 4, 16384, 0, 0.08},
		{"m6i.large", "standard", "x86_64", 2, 8192, 0, 0.045},
		{"c5.xlarge", "standard", "x86_64", 4, 8192, 0, 0.07},
		{"m7g.large", "standard", "arm64", 2, 8192, 0, 0.03},
		{"g5.xlarge", "g", "x86_64", 4, 16384, 1, 0.4},
		{"g6f.large", "g", "x86_64", 2, 8192, 0.125, 0.1},
		{"p4d.24xlarge", "p", "x86_64", 96, 1179648, 8, 10},
		{"inf2.xlarge", "inf", "x86_64", 4, 16384, 0, 0.2},
	}
}

func (t instanceType) id() string { return t.name }

func (t instanceType) offeredIn(zone string) bool { return t.arch != "arm64" || zone != Region+"c" }

func (t instanceType) object() object {
	o := object{
		"instanceType": t.name, "supportedUsageClasses": []string{"on-demand", "spot"},
		"vCpuInfo":      object{"defaultVCpus": t.vcpus},
		"memoryInfo":    object{"sizeInMiB": t.memoryMiB},
		"processorInfo": object{"supportedArchitectures": []string{t.arch}},
		"networkInfo":   object{"maximumNetworkInterfaces": 3, "ipv4AddressesPerInterface": 10},
	}
	if t.gpus > 0 {
		// A fraction of a device has the count 0, and shows as one logical GPU.
		gpu := object{"manufacturer": "NVIDIA", "name": "Fake", "count": int(t.gpus), "logicalGpuCount": max(int(t.gpus), 1), "gpuPartitionSize": min(t.gpus, 1)}
		o["gpuInfo"] = object{"gpus": []object{gpu}}
	}
	return o
}

func (a *API) describeInstanceTypes(q query) (object, error) {
	types, unknown := named(q.list("InstanceType"), instanceTypes(), instanceType.id)
	if len(unknown) > 0 {
		return nil, badRequest("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", strings.Join(unknown, ", "))
	}
	return listing[instanceType]{
		set: "instanceTypeSet", key: instanceType.id, show: instanceType.object, fields: fields[instanceType]{"instance-type": instanceType.id},
	}.reply(q, a.behavior, types)
}

// An offering is an instance type in a zone, or in the region.
type offering struct {
	instanceType
	location string
}

func (o offering) key() string { return o.name + " " + o.location }

func (o offering) place() string { return o.location }

func offerings(locations []string) (all []offering) {
	for _, t := range instanceTypes() {
		for _, location := range locations {
			if t.offeredIn(location) {
				all = append(all, offering{t, location})
			}
		}
	}
	return all
}

func (a *API) describeOfferings(q query) (object, error) {
	kind, locations := "region", []string{Region}
	if q.Get("LocationType") == "availability-zone" {
		kind, locations = "availability-zone", zones()
	}
	return listing[offering]{
		set: "instanceTypeOfferingSet", key: offering.key, fields: fields[offering]{"instance-type": offering.id, "location": offering.place},
		show: func(o offering) object {
			return object{"instanceType": o.name, "location": o.location, "locationType": kind}
		},
	}.reply(q, a.behavior, offerings(locations))
}
