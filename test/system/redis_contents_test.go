package system

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

// contents maps each key of a Redis server to the members of its sorted set.
type contents map[string][]string

func (m *mesh) contentsOf(server *testenv.RedisServer) contents {
	m.t.Helper()
	keys, err := server.Do(m.ctx, "KEYS", "*").StringSlice()
	m.must(err)
	all := contents{}
	for _, key := range keys {
		all[key], err = server.Do(m.ctx, "ZRANGE", key, 0, -1).StringSlice()
		m.must(err)
	}
	return all
}

func (c contents) bytes() (total int) {
	for key, members := range c {
		total += len(key) + len(strings.Join(members, ""))
	}
	return total
}

// tracesOf lists the keys whose name or members mention a thread, by id or by hash.
func (c contents) tracesOf(thread string) (keys []string) {
	hash := records.AddressOf(records.DefaultNamespace, thread).Key
	for key, members := range c {
		if text := key + strings.Join(members, ""); strings.Contains(text, hash) || strings.Contains(text, thread) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (m *mesh) awaitNoTraceOf(thread string, servers ...*testenv.RedisServer) {
	m.t.Helper()
	for _, server := range servers {
		testenv.Eventually(m.t, func(context.Context) error {
			if keys := m.contentsOf(server).tracesOf(thread); len(keys) > 0 {
				return fmt.Errorf("thread %q is still in %q", thread, keys)
			}
			return nil
		})
	}
}

// redisKeyOf is where docs/redis.md says that a thread's table is.
func redisKeyOf(thread string) string {
	address := records.AddressOf(records.DefaultNamespace, thread)
	return fmt.Sprintf("stepmesh:%s:{%d}:%s", address.Namespace, address.Shard().Partition, address.Table())
}

// recordsOf returns the members of a thread's table, in order.
func (m *mesh) recordsOf(thread string) []string {
	m.t.Helper()
	members, err := m.redis.Do(m.ctx, "ZRANGE", redisKeyOf(thread), 0, -1).StringSlice()
	m.must(err)
	if len(members) == 0 {
		m.t.Fatalf("thread %q has no records", thread)
	}
	return members
}
