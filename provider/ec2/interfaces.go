package ec2

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func servesOneInstance(nic types.LaunchTemplateInstanceNetworkInterfaceSpecification) bool {
	return aws.ToString(nic.NetworkInterfaceId) != "" || aws.ToString(nic.PrivateIpAddress) != "" ||
		len(nic.PrivateIpAddresses)+len(nic.Ipv6Addresses)+len(nic.Ipv4Prefixes)+len(nic.Ipv6Prefixes) > 0
}

// interfacesIn returns the template's network interfaces, moved to the subnet. EC2 takes no subnet
// beside them, and a request's interfaces replace the template's, so all settings are repeated.
func (t *launchTemplate) interfacesIn(subnet string) (all []types.InstanceNetworkInterfaceSpecification) {
	var home string // the template's subnet for its first interface
	for _, nic := range t.data.NetworkInterfaces {
		if aws.ToInt32(nic.DeviceIndex) == 0 && aws.ToInt32(nic.NetworkCardIndex) == 0 {
			home = aws.ToString(nic.SubnetId)
		}
	}
	for _, nic := range t.data.NetworkInterfaces {
		moved := types.InstanceNetworkInterfaceSpecification{
			SubnetId: &subnet, DeviceIndex: new(aws.ToInt32(nic.DeviceIndex)), NetworkCardIndex: nic.NetworkCardIndex,
			DeleteOnTermination: new(true), // nothing would use it again, and it would hold an address
			InterfaceType:       nic.InterfaceType, Description: nic.Description, Groups: nic.Groups, EnaQueueCount: nic.EnaQueueCount,
			AssociatePublicIpAddress: nic.AssociatePublicIpAddress, AssociateCarrierIpAddress: nic.AssociateCarrierIpAddress,
			SecondaryPrivateIpAddressCount: nic.SecondaryPrivateIpAddressCount, Ipv4PrefixCount: nic.Ipv4PrefixCount,
			Ipv6AddressCount: nic.Ipv6AddressCount, Ipv6PrefixCount: nic.Ipv6PrefixCount, PrimaryIpv6: nic.PrimaryIpv6,
		}
		if own := aws.ToString(nic.SubnetId); own != "" && own != home { // it was put in another network on purpose
			moved.SubnetId = nic.SubnetId
		}
		if c := nic.ConnectionTrackingSpecification; c != nil {
			moved.ConnectionTrackingSpecification = &types.ConnectionTrackingSpecificationRequest{
				TcpEstablishedTimeout: c.TcpEstablishedTimeout, UdpStreamTimeout: c.UdpStreamTimeout, UdpTimeout: c.UdpTimeout,
			}
		}
		if srd := nic.EnaSrdSpecification; srd != nil {
			moved.EnaSrdSpecification = &types.EnaSrdSpecificationRequest{EnaSrdEnabled: srd.EnaSrdEnabled}
			if udp := srd.EnaSrdUdpSpecification; udp != nil {
				moved.EnaSrdSpecification.EnaSrdUdpSpecification = &types.EnaSrdUdpSpecificationRequest{EnaSrdUdpEnabled: udp.EnaSrdUdpEnabled}
			}
		}
		all = append(all, moved)
	}
	return all
}
