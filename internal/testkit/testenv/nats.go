package testenv

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const natsClusterSize = 3

// NATSServer is one nats-server process with JetStream. A restart keeps its address and its data.
type NATSServer struct {
	*Process
	Address string
	URL     string
	store   string
}

// StartNATS runs nats-server with JetStream and any further args.
func StartNATS(dir string, args ...string) (*NATSServer, error) {
	address, home, err := allot(dir, "nats")
	if err != nil {
		return nil, err
	}
	store := filepath.Join(home, "store")
	process, err := Start(Command{
		Path: "nats-server",
		Args: append([]string{
			"--addr", loopback, "--port", portOf(address), "--name", filepath.Base(home),
			"--jetstream", "--store_dir", store,
		}, args...),
		LogFile: filepath.Join(home, "log"), ReadyText: "Server is ready",
	})
	if err != nil {
		return nil, err
	}
	return &NATSServer{Process: process, Address: address, URL: "nats://" + address, store: store}, nil
}

// Wipe kills the server and deletes all that it stored. Restart brings it back empty.
func (n *NATSServer) Wipe() error {
	n.Kill()
	return os.RemoveAll(n.store)
}

// NATSClusterServers are three nats-server processes that form a JetStream cluster.
type NATSClusterServers struct {
	Nodes []*NATSServer
	// URL lists all nodes, separated by commas.
	URL string
}

// StartNATSCluster returns once the cluster can place a stream on all of its nodes.
func StartNATSCluster(dir string) (*NATSClusterServers, error) {
	c := &NATSClusterServers{}
	if err := c.start(dir); err != nil {
		c.Kill()
		return nil, err
	}
	return c, nil
}

func (c *NATSClusterServers) start(dir string) error {
	var routes, urls []string
	for range natsClusterSize {
		address, err := FreeAddress()
		if err != nil {
			return err
		}
		routes = append(routes, "nats://"+address)
	}
	for _, route := range routes {
		node, err := StartNATS(dir,
			"--cluster_name", "stepmesh", "--cluster", route, "--routes", strings.Join(routes, ","))
		if err != nil {
			return err
		}
		c.Nodes = append(c.Nodes, node)
		urls = append(urls, node.URL)
	}
	c.URL = strings.Join(urls, ",")

	conn, err := nats.Connect(c.URL)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	return Await(func(ctx context.Context) error {
		// Until there is a leader, a request may go unanswered.
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		const probe = "testenv-probe"
		config := jetstream.StreamConfig{Name: probe, Replicas: natsClusterSize, Storage: jetstream.MemoryStorage}
		if _, err := js.CreateStream(ctx, config); err != nil {
			return err
		}
		if err := js.DeleteStream(ctx, probe); !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		return nil
	})
}

// Kill ends all nodes.
func (c *NATSClusterServers) Kill() {
	for _, node := range c.Nodes {
		node.Kill()
	}
}
