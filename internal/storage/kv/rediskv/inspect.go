package rediskv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	levelOK      = pb.CheckLevel_CHECK_LEVEL_OK
	levelWarning = pb.CheckLevel_CHECK_LEVEL_WARNING
	levelFailed  = pb.CheckLevel_CHECK_LEVEL_FAILED
)

// Ping returns nil if a primary answers. One lost shard leaves the other partitions usable.
func (s *Store) Ping(ctx context.Context) error {
	var answered atomic.Bool
	err := s.eachPrimary(ctx, func(ctx context.Context, server *redis.Client) error {
		err := server.Ping(ctx).Err()
		if err == nil {
			answered.Store(true)
		}
		return err
	})
	if answered.Load() {
		return nil
	}
	return fault.New(fault.Unavailable, "Redis: %s", s.describe(cmp.Or(err, errNoPrimary)))
}

var errNoPrimary = errors.New("the cluster has no primary")

// Inspect checks every primary. In a cluster, each detail starts with the primary's address.
func (s *Store) Inspect(ctx context.Context) []*pb.Check {
	var (
		mu     sync.Mutex
		checks []*pb.Check
	)
	err := s.eachPrimary(ctx, func(ctx context.Context, server *redis.Client) error {
		found := s.inspect(ctx, server)
		if s.cluster != nil {
			for _, c := range found {
				c.Detail = server.Options().Addr + ": " + c.Detail
			}
		}
		mu.Lock()
		defer mu.Unlock()
		checks = append(checks, found...)
		return nil
	})
	if len(checks) == 0 {
		return []*pb.Check{check("redis", levelFailed, "cannot reach Redis: %s", s.describe(cmp.Or(err, errNoPrimary)))}
	}
	slices.SortFunc(checks, func(a, b *pb.Check) int {
		return cmp.Or(cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetDetail(), b.GetDetail()))
	})
	return checks
}

func (s *Store) eachPrimary(ctx context.Context, visit func(context.Context, *redis.Client) error) error {
	if s.cluster != nil {
		return s.cluster.ForEachMaster(ctx, visit)
	}
	return visit(ctx, s.single)
}

func (s *Store) inspect(ctx context.Context, server *redis.Client) []*pb.Check {
	if err := server.Ping(ctx).Err(); err != nil {
		return []*pb.Check{check("redis", levelFailed, "cannot reach Redis: %s", s.describe(err))}
	}
	text, err := server.Info(ctx).Result()
	if err != nil {
		return []*pb.Check{check("redis", levelWarning,
			"reachable, but INFO failed (%s); "+
				"make sure of version 7 or later, maxmemory-policy noeviction and appendonly yes", s.describe(err))}
	}
	info := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, found := strings.Cut(strings.TrimSpace(line), ":"); found {
			info[name] = value
		}
	}
	checks := []*pb.Check{
		s.checkRole(info), s.checkVersion(info), checkEviction(info), s.checkPersistence(ctx, server, info),
		checkMemory(info),
	}
	if s.durability.replicas > 0 {
		checks = append(checks, s.checkReplicas(info))
	}
	return checks
}

func (s *Store) checkRole(info map[string]string) *pb.Check {
	switch {
	case info["cluster_enabled"] == "1" && s.cluster == nil:
		return check("redis", levelFailed, "this is a Cluster node; use a redis+cluster:// URL")
	case cmp.Or(info["redis_mode"], info["server_mode"]) == "sentinel":
		return check("redis", levelFailed, "this is a Sentinel; use a redis+sentinel:// URL")
	case info["role"] == "slave":
		return check("redis", levelFailed, "this is a replica; connect to the primary")
	default:
		return check("redis", levelOK, "reachable")
	}
}

func (s *Store) checkVersion(info map[string]string) *pb.Check {
	const name = "redis version"
	product := "Redis " + info["redis_version"]
	if version := info["valkey_version"]; version != "" {
		product = "Valkey " + version
	}
	var major, minor int
	_, err := fmt.Sscanf(info["redis_version"], "%d.%d", &major, &minor)
	switch {
	case err != nil:
		return check(name, levelWarning, "the server does not give its version; it must be 7 or later")
	case major < 7:
		return check(name, levelFailed, "%s is too old; use 7 or later", product)
	case s.durability.fsync && major == 7 && minor < 2:
		return check(name, levelFailed, "%s cannot wait for fsync; use 7.2 or later, or appendfsync always", product)
	default:
		return check(name, levelOK, "%s", product)
	}
}

// checkEviction accepts the volatile policies, which spare keys that have no expiry.
func checkEviction(info map[string]string) *pb.Check {
	const name = "redis eviction"
	switch policy := info["maxmemory_policy"]; {
	case policy == "":
		return check(name, levelWarning, "the server does not give its maxmemory-policy; it must be noeviction")
	case policy == "noeviction" || strings.HasPrefix(policy, "volatile-"):
		return check(name, levelOK, "maxmemory-policy is %s", policy)
	default:
		return check(name, levelFailed,
			"maxmemory-policy %s deletes threads when memory is full; set it to noeviction", policy)
	}
}

// checkMemory measures as Redis does before it refuses a write, which leaves out the buffers of replicas and of the
// append-only file. How full is too full is for the coordinator to say.
func checkMemory(info map[string]string) *pb.Check {
	const name, mebibyte = "redis memory", 1 << 20
	used, badUsed := strconv.ParseUint(info["used_memory"], 10, 64)
	limit, badLimit := strconv.ParseUint(info["maxmemory"], 10, 64)
	if badUsed != nil || badLimit != nil {
		return check(name, levelWarning, "the server does not give its memory and maxmemory; watch them yourself")
	}
	buffers, _ := strconv.ParseUint(info["mem_not_counted_for_evict"], 10, 64) // without it, all counts
	used -= min(used, buffers)
	found := check(name, levelOK, "%.1f MiB used, and no maxmemory is set", float64(used)/mebibyte)
	if limit > 0 {
		found = check(name, levelOK, "%.1f MiB used, which is %d%% of its maxmemory of %.1f MiB",
			float64(used)/mebibyte, 100*used/limit, float64(limit)/mebibyte)
	}
	found.Space = &pb.Space{UsedBytes: used, LimitBytes: limit}
	return found
}

func (s *Store) checkPersistence(ctx context.Context, server *redis.Client, info map[string]string) *pb.Check {
	const name = "redis persistence"
	if info["aof_enabled"] != "1" {
		if s.durability.fsync {
			return check(name, levelFailed,
				"commits cannot wait for fsync without an append-only file; set appendonly yes")
		}
		return check(name, levelWarning, "a restart loses everything since the last snapshot; set appendonly yes")
	}
	settings, err := server.ConfigGet(ctx, "appendfsync").Result()
	switch fsync := settings["appendfsync"]; {
	case err != nil:
		return check(name, levelWarning,
			"appendonly is on, but CONFIG failed (%s); make sure that appendfsync is everysec or always",
			s.describe(err))
	case fsync == "always" || fsync == "everysec":
		return check(name, levelOK, "appendonly is on and appendfsync is %s", fsync)
	case fsync == "no" && s.durability.fsync:
		return check(name, levelFailed, "commits cannot wait for fsync while appendfsync is no; set it to always")
	default:
		return check(name, levelWarning,
			"appendfsync is %q, so a power cut may lose many seconds; set it to everysec or always", fsync)
	}
}

func (s *Store) checkReplicas(info map[string]string) *pb.Check {
	level := levelOK
	connected, err := strconv.Atoi(info["connected_slaves"])
	if err != nil || connected < s.durability.replicas {
		level = levelFailed
	}
	return check("redis replicas", level, "%d connected, and commits wait for %d", connected, s.durability.replicas)
}

func check(name string, level pb.CheckLevel, format string, args ...any) *pb.Check {
	return &pb.Check{Name: name, Level: level, Detail: fault.Text(fmt.Sprintf(format, args...))}
}
