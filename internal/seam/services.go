package seam

import "google.golang.org/grpc"

// Coordinator is in a coordinator's slot, for what runs in the same process.
type Coordinator struct {
	// LocalAddress reaches the coordinator without a socket.
	LocalAddress string
	// AlsoServe, if it is set before Serve, registers further services on the coordinator's port.
	AlsoServe func(grpc.ServiceRegistrar)
	// Hooks is the coordinator's *hooks.Hub, whose package those that import this one may not reach.
	Hooks any
}

// Worker is in the slot of a worker's Config.
type Worker struct {
	// IgnoreEnvironment is for a worker of a private mesh, since the variables may describe another.
	IgnoreEnvironment bool
}
