package coordinator_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"time"

	"github.com/stepmesh/stepmesh/coordinator"
)

// New fills in the defaults, and connects to nothing.
func ExampleNew() {
	service, err := coordinator.New(coordinator.Config{
		Checkpoints: "checkpoints.example:7421", NATS: "nats://nats.example:4222", ReplayWindow: time.Hour,
	})
	if err != nil {
		panic(err)
	}
	config := service.Config()
	fmt.Println(config.ReplayWindow, config.Lease)
	// Output: 1h0m0s 3s
}

// This is a coordinator inside your own program. It needs a checkpointsvc and a NATS server with JetStream.
func ExampleCoordinator_Serve() {
	service, err := coordinator.New(coordinator.Config{Checkpoints: "127.0.0.1:7421", NATS: "nats://127.0.0.1:4222"})
	if err != nil {
		panic(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:7420")
	if err != nil {
		panic(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	err = service.Serve(ctx, listener) // after the signal, it hands its threads to other coordinators
	if err != nil {
		panic(err)
	}
}
