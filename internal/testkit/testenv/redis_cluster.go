package testenv

import (
	"context"
	"strings"
)

const (
	clusterShards = 3
	hashSlots     = 16384
)

// RedisClusterServers are the three primaries of a Redis Cluster. Each starts with a third of the
// hash slots, in order.
type RedisClusterServers struct {
	Nodes []*RedisServer
	// URL is a redis+cluster URL that lists all nodes.
	URL string
}

// StartRedisCluster returns once every node serves its hash slots. Each node gets args.
func StartRedisCluster(dir string, args ...string) (*RedisClusterServers, error) {
	c := &RedisClusterServers{}
	if err := c.start(dir, args); err != nil {
		c.Kill()
		return nil, err
	}
	return c, nil
}

func (c *RedisClusterServers) start(dir string, args []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	var addresses []string
	for shard := range clusterShards {
		bus, err := FreeAddress()
		if err != nil {
			return err
		}
		clustered := []string{"--cluster-enabled", "yes", "--cluster-port", portOf(bus)}
		node, err := StartRedis(dir, append(clustered, args...)...)
		if err != nil {
			return err
		}
		earlier := c.Nodes
		c.Nodes = append(c.Nodes, node)
		addresses = append(addresses, node.Address)
		if err := node.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", shard+1).Err(); err != nil {
			return err
		}
		first := shard * hashSlots / clusterShards
		last := (shard+1)*hashSlots/clusterShards - 1
		if err := node.Do(ctx, "CLUSTER", "ADDSLOTSRANGE", first, last).Err(); err != nil {
			return err
		}
		for _, peer := range earlier {
			if err := peer.Do(ctx, "CLUSTER", "MEET", loopback, portOf(node.Address), portOf(bus)).Err(); err != nil {
				return err
			}
		}
	}
	c.URL = "redis+cluster://" + addresses[0] + "?addr=" + strings.Join(addresses[1:], "&addr=")
	for _, node := range c.Nodes {
		if err := node.AwaitReply("cluster_state:ok", "CLUSTER", "INFO"); err != nil {
			return err
		}
	}
	return nil
}

// Kill ends all nodes.
func (c *RedisClusterServers) Kill() {
	for _, node := range c.Nodes {
		node.Kill()
	}
}
