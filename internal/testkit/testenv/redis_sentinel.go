package testenv

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

const sentinelGroup = "stepmesh"

// RedisSentinelServers are a primary, a replica, and one Sentinel that fails over by itself when
// the primary has been silent for a second.
type RedisSentinelServers struct {
	// Nodes[0] is the first primary.
	Nodes    []*RedisServer
	Sentinel *RedisServer
	// URL is a redis+sentinel URL.
	URL string
}

// StartRedisSentinel returns once the Sentinel could promote the replica. Both nodes get args.
func StartRedisSentinel(dir string, args ...string) (*RedisSentinelServers, error) {
	s := &RedisSentinelServers{}
	if err := s.start(dir, args); err != nil {
		s.Kill()
		return nil, err
	}
	return s, nil
}

func (s *RedisSentinelServers) start(dir string, args []string) error {
	primary, err := StartRedis(dir, args...)
	if err != nil {
		return err
	}
	s.Nodes = append(s.Nodes, primary)
	replica, err := primary.StartReplica(dir, args...)
	if err != nil {
		return err
	}
	s.Nodes = append(s.Nodes, replica)

	address, home, err := allot(dir, "sentinel")
	if err != nil {
		return err
	}
	config := filepath.Join(home, "sentinel.conf")
	if err := os.WriteFile(config, []byte(strings.Join([]string{
		"bind " + loopback,
		"port " + portOf(address),
		fmt.Sprintf("dir %q", home),
		fmt.Sprintf("sentinel monitor %s %s %s 1", sentinelGroup, loopback, portOf(primary.Address)),
		fmt.Sprintf("sentinel down-after-milliseconds %s 1000", sentinelGroup),
		fmt.Sprintf("sentinel failover-timeout %s 5000\n", sentinelGroup),
	}, "\n")), 0o600); err != nil {
		return err
	}
	process, err := Start(Command{
		Path: "redis-server", Args: []string{config, "--sentinel"},
		LogFile: filepath.Join(home, "log"), ReadyText: "+monitor",
	})
	if err != nil {
		return err
	}
	s.Sentinel = &RedisServer{Process: process, Address: address, URL: "redis://" + address}
	s.URL = "redis+sentinel://" + address + "?master_name=" + sentinelGroup
	return s.Sentinel.AwaitReply("master-link-status ok", "SENTINEL", "REPLICAS", sentinelGroup)
}

// Primary returns the node that the Sentinel now names.
func (s *RedisSentinelServers) Primary(ctx context.Context) (*RedisServer, error) {
	hostAndPort, err := s.Sentinel.Do(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", sentinelGroup).StringSlice()
	if err != nil {
		return nil, err
	}
	for _, node := range s.Nodes {
		if len(hostAndPort) == 2 && node.Address == net.JoinHostPort(hostAndPort[0], hostAndPort[1]) {
			return node, nil
		}
	}
	return nil, fmt.Errorf("the Sentinel names an unknown primary, %v", hostAndPort)
}

// Kill ends the Sentinel and both nodes.
func (s *RedisSentinelServers) Kill() {
	if s.Sentinel != nil {
		s.Sentinel.Kill()
	}
	for _, node := range s.Nodes {
		node.Kill()
	}
}
