package ec2

import (
	"context"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/provider"
)

// forEver is the age to which a type's shape and a subnet's zone are kept. Neither can change.
const forEver = math.MaxInt64

// Template returns the instance type's shape, and the zone of the subnet. Its project includes
// the region, as EC2's quotas and rate limits do. A spot group has the current price for Linux,
// if that can be read. While the launch template cannot be read, the revision stays as it was.
func (g *Group) Template(ctx context.Context) (provider.Template, error) {
	if err := g.set.Usable(); err != nil {
		return provider.Template{}, err
	}
	a, c := g.account, g.config
	shape, err := a.instanceTypes.At(c.InstanceType).Get(ctx, a.servers.Now(), forEver, g.readInstanceType)
	if err != nil {
		return provider.Template{}, err
	}
	subnet, err := a.subnets.At(c.Subnet).Get(ctx, a.servers.Now(), forEver, g.readSubnet)
	if err != nil {
		return provider.Template{}, err
	}
	zone := aws.ToString(subnet.AvailabilityZone)
	t := provider.Template{
		Capacity: capacityOf(shape), Labels: map[string]string{},
		Cloud: "aws", Project: a.name + "/" + a.region, Region: a.region, Location: zone, MachineType: c.InstanceType, Spot: c.Spot,
		Limits: []string{g.vCPULimit(), subnetLimit(c.Subnet), volumeLimit},
	}
	for key, value := range map[string]string{
		"kubernetes.io/arch":               architectureOf(shape),
		"node.kubernetes.io/instance-type": c.InstanceType,
		"topology.kubernetes.io/region":    a.region,
		"topology.kubernetes.io/zone":      zone,
		"topology.k8s.aws/zone-id":         aws.ToString(subnet.AvailabilityZoneId),
		"topology.ebs.csi.aws.com/zone":    zone, // a pod with a volume selects it
	} {
		if value != "" {
			t.Labels[key] = value
		}
	}
	g.addOptional(ctx, &t)
	providerkit.AddTraits(&t, c.Node)
	return t, nil
}

// addOptional adds what a group can do without, as it must still be able to shrink.
func (g *Group) addOptional(ctx context.Context, t *provider.Template) {
	ctx, cancel := providerkit.Aside(ctx)
	defer cancel()
	a, now := g.account, g.account.servers.Now()
	if lt := g.launchTemplate().Best(ctx, now, serverset.LookUpAge, g.readLaunchTemplate); lt != nil {
		t.Revision, t.Variant = g.revision(lt), lt.variant()
		if vCPUs := lt.vCPUs(); vCPUs > 0 {
			t.Capacity[provider.CPU] = vCPUs * provider.Core
		}
	}
	if g.config.Spot && g.config.Node.Price == 0 {
		t.Price = a.spotPrices.At(g.config.InstanceType).Best(ctx, now, serverset.LookUpAge, g.readSpotPrices)[t.Location]
	}
}

func capacityOf(shape types.InstanceTypeInfo) provider.Resources {
	capacity := provider.Resources{
		provider.CPU:    int64(aws.ToInt32(shape.VCpuInfo.DefaultVCpus)) * provider.Core,
		provider.Memory: aws.ToInt64(shape.MemoryInfo.SizeInMiB) * provider.MiB,
	}
	if shape.GpuInfo != nil {
		for _, gpu := range shape.GpuInfo.Gpus {
			// A fraction of a device has a count of 0, and is one device to the machine.
			capacity[provider.GPU] += int64(max(aws.ToInt32(gpu.Count), aws.ToInt32(gpu.LogicalGpuCount)))
		}
	}
	return capacity
}

func architectureOf(shape types.InstanceTypeInfo) string {
	if shape.ProcessorInfo == nil {
		return ""
	}
	for _, arch := range shape.ProcessorInfo.SupportedArchitectures {
		switch strings.TrimSuffix(string(arch), "_mac") {
		case "x86_64":
			return "amd64"
		case "arm64":
			return "arm64"
		}
	}
	return ""
}

func (g *Group) readInstanceType(ctx context.Context) (types.InstanceTypeInfo, error) {
	name := types.InstanceType(g.config.InstanceType)
	reply, err := g.account.client.DescribeInstanceTypes(ctx, &awsec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{name}})
	if err != nil {
		return types.InstanceTypeInfo{}, Classify(err)
	}
	for _, shape := range reply.InstanceTypes {
		if shape.InstanceType == name && shape.VCpuInfo != nil && shape.MemoryInfo != nil {
			return shape, nil
		}
	}
	return types.InstanceTypeInfo{}, providerkit.Misconfigured("%s has no instance type %s: correct its name, or use another", g.account.region, name)
}

func (g *Group) readSubnet(ctx context.Context) (types.Subnet, error) {
	reply, err := g.account.client.DescribeSubnets(ctx, &awsec2.DescribeSubnetsInput{SubnetIds: []string{g.config.Subnet}})
	if err != nil {
		return types.Subnet{}, Classify(err)
	}
	for _, subnet := range reply.Subnets {
		if aws.ToString(subnet.SubnetId) == g.config.Subnet {
			return subnet, nil
		}
	}
	return types.Subnet{}, providerkit.Misconfigured("%s has no subnet %s: correct its ID, or the region", g.account.region, g.config.Subnet)
}

// readSpotPrices returns the type's price in each zone. A history that starts now has the prices in force.
func (g *Group) readSpotPrices(ctx context.Context) (map[string]float64, error) {
	request := awsec2.DescribeSpotPriceHistoryInput{
		InstanceTypes: []types.InstanceType{types.InstanceType(g.config.InstanceType)}, ProductDescriptions: []string{"Linux/UNIX"},
		StartTime: new(g.account.servers.Now()), MaxResults: aws.Int32(pageSize),
	}
	prices, since := map[string]float64{}, map[string]time.Time{}
	err := eachPage(func(token *string) (*string, error) {
		request.NextToken = token
		page, err := g.account.client.DescribeSpotPriceHistory(ctx, &request)
		if err != nil {
			return nil, err
		}
		for _, p := range page.SpotPriceHistory {
			zone, at := aws.ToString(p.AvailabilityZone), aws.ToTime(p.Timestamp)
			if price, err := strconv.ParseFloat(aws.ToString(p.SpotPrice), 64); err == nil && price > 0 && !math.IsInf(price, 0) && !at.Before(since[zone]) {
				prices[zone], since[zone] = price, at
			}
		}
		return page.NextToken, nil
	})
	return prices, err
}
