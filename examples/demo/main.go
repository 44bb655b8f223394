// Demo starts a mesh and two worker processes on free loopback ports, and runs a graph with a
// fan-out, a join, a loop and a pause. Fixed rules stand where a model would. It leaves nothing
// behind, and fails if the result is wrong.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/process/devmesh"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	namespace = "default"
	thread    = "demo"
	expected  = "Weather in 4 cities. Oslo: snow. Lima: fog. Cairo: sun. Kochi: rain."
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	var err error
	if len(os.Args) == 4 && os.Args[1] == "worker" {
		err = work(ctx, os.Args[2], os.Args[3], log)
	} else {
		err = demo(ctx, log)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo(ctx context.Context, log *slog.Logger) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("no result after a minute"))
	defer cancel()
	dir, err := os.MkdirTemp("", "stepmesh-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	mesh, err := devmesh.Start(devmesh.Config{DataDir: dir, Logger: log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, mesh.Stop()) }()
	fmt.Println("The mesh listens on", mesh.Address)

	for _, name := range []string{"left", "right"} {
		pid, stop, err := startWorker(ctx, name, mesh.Address)
		if err != nil {
			return err
		}
		defer stop()
		fmt.Printf("Worker %s is process %d\n", name, pid)
	}
	c, err := client.New(client.Config{Address: mesh.Address, Namespace: namespace, Keys: mesh.Keys})
	if err != nil {
		return err
	}
	defer c.Close()
	return play(ctx, c)
}

func play(ctx context.Context, c *client.Client) error {
	g := build()
	workers := map[string]bool{}
	fmt.Printf("\n%s\n", g)
	request := client.Request{Graph: g.Name(), Input: State{Cities: []string{"Oslo", "Lima", "Cairo", "Kochi"}}}
	end, err := show(ctx, c, request, workers)
	if err != nil {
		return err
	}
	questions := end.GetRun().GetInterrupts()
	if len(questions) != 1 {
		return fmt.Errorf("the run should have paused with one question, but it is %v", end.GetRun())
	}
	fmt.Printf("\nThe run is paused, and holds no worker. It asks %s\n", questions[0].GetValue())
	fmt.Print("Resuming it with the answer true\n\n")
	end, err = show(ctx, c, client.Request{Resume: true}, workers)
	if err != nil {
		return err
	}
	result, err := client.Decode[State](end.GetData())
	switch {
	case err != nil:
		return err
	case result.Bulletin != expected || !result.Published:
		return fmt.Errorf("the result is wrong: %s", end.GetData())
	case len(workers) != 2:
		return fmt.Errorf("%d workers ran tasks, instead of 2", len(workers))
	}
	fmt.Println("\nPublished:", result.Bulletin)
	return nil
}

// show prints each task as it finishes, adds its worker to workers, and returns the last event.
func show(
	ctx context.Context, c *client.Client, request client.Request, workers map[string]bool,
) (last *pb.Event, err error) {
	request.Thread = thread
	request.Modes = []client.Mode{client.Updates}
	for event, err := range c.Stream(ctx, request) {
		if err != nil {
			return nil, err
		}
		last = event
		if event.GetKind() == pb.EventKind_EVENT_KIND_DATA {
			workers[event.GetWorker()] = true
			fmt.Printf("step %d  %-8s  on %-12s  %s\n",
				event.GetStep(), event.GetNode(), event.GetWorker(), event.GetData())
		}
	}
	return last, nil
}
