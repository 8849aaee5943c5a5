package ec2api

import (
	"cmp"
	"strings"

	"github.com/nodescale/nodescale/provider"
)

// A state is EC2's name for where an instance is in its life.
type state string

const (
	pending      state = "pending"
	running      state = "running"
	shuttingDown state = "shutting-down"
	terminated   state = "terminated"
	stopped      state = "stopped"
)

func stateOf(s provider.State) state {
	switch s {
	case provider.StatePending:
		return pending
	case provider.StateRunning:
		return running
	case provider.StateStopped:
		return stopped
	case provider.StateDeleting:
		return shuttingDown
	default:
		return terminated
	}
}

func (s state) object() object {
	codes := map[state]int{pending: 0, running: 16, shuttingDown: 32, terminated: 48, stopped: 80}
	return object{"code": codes[s], "name": s}
}

// A view is an instance in the state that one reply gives it, which may be out of date.
type view struct {
	*instance
	state state
}

func (in *instance) now() view {
	if !in.machine.Gone.IsZero() {
		return view{in, terminated}
	}
	return view{in, stateOf(in.machine.State)}
}

func (v view) lifecycle() string {
	if v.spot {
		return "spot"
	}
	return ""
}

func (v view) object() object {
	o := object{
		"instanceId": v.id, "instanceType": v.instanceType.name, "architecture": v.instanceType.arch, "imageId": v.version.imageID(),
		"instanceState": v.state.object(), "launchTime": v.started, "amiLaunchIndex": v.index, "clientToken": v.token,
		"placement": object{"availabilityZone": v.subnet.zone}, "tagSet": tagSet(v.tags[instanceResource]),
		"instanceLifecycle": v.lifecycle(), "spotInstanceRequestId": v.spotRequestID,
	}
	if v.state != pending && v.state != running {
		o["stateReason"] = v.reason()
	}
	// A terminated instance has lost its network interface, and all that came with it.
	if v.state != terminated {
		o["subnetId"], o["privateIpAddress"] = v.subnet.id, v.address
		o["privateDnsName"] = "ip-" + strings.ReplaceAll(v.address.String(), ".", "-") + ".ec2.internal"
		o["networkInterfaceSet"] = []object{{"subnetId": v.subnet.id, "attachment": object{"deviceIndex": 0, "attachTime": v.machine.Created}}}
	}
	return o
}

// reason says why the instance is not running.
func (v view) reason() object {
	switch {
	case v.failure != nil:
		return failureReason(provider.Describe(v.failure))
	case !v.machine.Removed.IsZero(), v.state == stopped:
		return reason("Client.UserInitiatedShutdown", "User initiated shutdown")
	case v.spot:
		return reason("Server.SpotInstanceTermination", "Spot instance termination")
	case v.machine.Up.IsZero():
		return failureReason(provider.Error{})
	default:
		return reason("Client.InstanceInitiatedShutdown", "Instance initiated shutdown")
	}
}

func reason(code, message string) object {
	return object{"code": code, "message": code + ": " + message}
}

// failureReason blames the server for some of the client's faults, as EC2 has been seen to.
func failureReason(e provider.Error) object {
	switch {
	case isEC2Code(e.Code):
		return object{"code": e.Code, "message": cmp.Or(e.Message, e.Code)}
	case e.Class == provider.ClassCapacity:
		return reason("Server.InsufficientInstanceCapacity", "Insufficient capacity.")
	case e.Class == provider.ClassQuota:
		return object{"code": "Server.InternalError", "message": "Client.VolumeLimitExceeded: Volume limit exceeded"}
	case e.Class.Misconfigured():
		return object{"code": "Server.InternalError", "message": "Client.InternalError: Client error on launch"}
	default:
		return reason("Server.InternalError", "Internal error on launch")
	}
}
