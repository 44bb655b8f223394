package checkpointsvc_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/stepmesh/stepmesh/checkpointsvc"
)

// This service keeps its data in a folder. Give Redis or Postgres in place of DataDir to run several replicas.
func ExampleService_Serve() {
	dir, err := os.MkdirTemp("", "checkpoints")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	service, err := checkpointsvc.New(checkpointsvc.Config{DataDir: dir})
	if err != nil {
		panic(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0") // its address goes in coordinator.Config.Checkpoints
	if err != nil {
		panic(err)
	}

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	stopped := make(chan error)
	go func() { stopped <- service.Serve(ctx, listener) }()
	for !service.Ready() {
		select {
		case <-time.After(10 * time.Millisecond):
		case err := <-stopped:
			panic(err)
		}
	}
	fmt.Println("ready")

	stop()
	fmt.Println("stopped:", <-stopped)
	// Output:
	// ready
	// stopped: <nil>
}
