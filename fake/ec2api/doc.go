// Package ec2api is Amazon EC2's query API over a [fake.Cloud], for testing your own wiring
// through the real SDK. Serve an [API] with httptest, and give the SDK its URL as the base
// endpoint, the [Region], and static credentials with the [AccessKeyID] and any secret.
//
// It has the zones us-east-1a, us-east-1b and us-east-1c, with the subnets subnet-0a, subnet-0b
// and subnet-0c, and a launch template called workers. Its instance types are m5.large,
// m5.xlarge, m6i.large, c5.xlarge, m7g.large (Arm, and not in us-east-1c), g5.xlarge (one GPU),
// g6f.large (an eighth of a GPU), p4d.24xlarge (eight GPUs) and inf2.xlarge. Instances live in
// the cloud's groups, called "type-zone" or "type-zone-spot", so that is where to script stock
// and faults:
//
//	cloud.Group("m5.large-us-east-1a-spot").SetStock(3)
//
// A shortage gives a short launch, or else InsufficientInstanceCapacity with HTTP 500. A machine
// that fails after its launch is terminated, with the cause in its state reason. A fault or a
// late error whose code begins with a capital letter is sent word for word. A machine that
// [fake.Cloud.Interrupt] will take has its spot request marked for the last two minutes.
// Terminated instances stay listed for an hour. An instance that the cloud's listing lag still
// hides cannot be terminated either.
//
// It keeps client tokens for ever, for each zone, and it keeps the documented rate limits.
// Where it is not known what EC2 does, a [Behavior] chooses.
//
// # What it does not model
//
// It was written from documentation and public reports, and never compared with EC2 itself.
// It checks the access key's ID, but no signature. It has one account and one region, and only
// the actions RunInstances, TerminateInstances, DescribeInstances, DescribeInstanceTypes,
// DescribeInstanceTypeOfferings, DescribeSubnets, DescribeLaunchTemplateVersions,
// DescribeSpotInstanceRequests and DescribeSpotPriceHistory, with their common filters. There
// are no images, volumes, roles, fleets, capacity reservations, events or instance metadata.
// Its prices are made up and never change. A launch that cannot reach its MinCount leaves the
// machines that it gave back in [fake.Cloud.History].
package ec2api
