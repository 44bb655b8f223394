package rediskv

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

func TestContractOnValkey(t *testing.T) {
	t.Parallel()
	s := open(t, Config{URL: testenv.Patient(testenv.Valkey(t).URL + "/3")})
	kvtest.Run(t, s.Store)
	kvtest.WantCheck(s, "redis version", levelOK, "Valkey")
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := testenv.RedisCluster(t)
	t.Run("contract", func(t *testing.T) {
		kvtest.Run(t, open(t, Config{URL: testenv.Patient(cluster.URL)}).Store)
		for _, node := range cluster.Nodes {
			if admin(t, node, "DBSIZE") == "0" {
				t.Errorf("%s holds no partition", node.Address)
			}
		}
	})
	t.Run("a user with only the documented commands", func(t *testing.T) {
		for _, node := range cluster.Nodes {
			addUser(t, node, "least", documentedCommands+" +cluster|shards +cluster|slots +command")
		}
		s := open(t, Config{URL: strings.Replace(cluster.URL, "://", "://least:secret@", 1)})
		s.Apply(kvtest.Guard("t", "f", "", "1"), kvtest.Put("u", "k", "v"), kvtest.Replace("v", "u"))
		s.WantTable("v", "k=v")
	})
	t.Run("a plain URL is reported", func(t *testing.T) {
		kvtest.WantCheck(open(t, Config{URL: cluster.Nodes[0].URL}), "redis", levelFailed, "redis+cluster://")
	})
	t.Run("a commit waits for its hash slot to migrate", func(t *testing.T) { testHashSlotMigration(t, cluster) })
	t.Run("a lost shard spares the others", func(t *testing.T) {
		s := open(t, Config{URL: cluster.URL})
		lost := partitionOn(t, s, cluster.Nodes[2])
		spared := partitionOn(t, s, cluster.Nodes[0])
		// With "everysec", Redis holds writes back while a sync is slow, and the kill would lose this one.
		admin(t, cluster.Nodes[2], "CONFIG", "SET", "appendfsync", "always")
		lost.Apply(kvtest.Guard("t", "f", "", "1"))
		cluster.Nodes[2].Kill()
		advance := lost.Commit(kvtest.Guard("t", "f", "1", "2"))
		outcomes := s.Store.Do(t.Context(), advance, spared.Commit(nil, kvtest.Put("t", "k", "")))
		if outcomes[0].GetError().GetCode() != fault.Unavailable || outcomes[1].GetError() != nil {
			t.Fatalf("got %v", outcomes)
		}
		kvtest.WantCheck(s, "redis", levelFailed, cluster.Nodes[2].Address)
		if err := s.Store.(*Store).Ping(t.Context()); err != nil {
			t.Error(err)
		}
		if err := cluster.Nodes[2].Restart(); err != nil {
			t.Fatal(err)
		}
		applyEventually(lost, advance)
	})
}

// partitionOn returns the sandbox in a partition that the node serves.
func partitionOn(t *testing.T, s kvtest.Sandbox, node *testenv.RedisServer) kvtest.Sandbox {
	t.Helper()
	for s = s.In(0); node.Do(t.Context(), "EXISTS", absentKey(s.Commit(nil))).Err() != nil; s.Partition++ {
		if s.Partition > 63 {
			t.Fatalf("%s serves no partition", node.Address)
		}
	}
	return s
}

func testHashSlotMigration(t *testing.T, cluster *testenv.RedisClusterServers) {
	from := cluster.Nodes[0]
	to := cluster.Nodes[1]
	s := partitionOn(t, open(t, Config{URL: cluster.URL}), from)
	// The guard is the table's only entry, so advancing it empties the table for a moment.
	s.Apply(kvtest.Guard("t", "f", "", "1"))
	advance := s.Commit(kvtest.Guard("t", "f", "1", "2"), kvtest.Insert("t", "k", "v"))

	slot := admin(t, from, "CLUSTER", "KEYSLOT", absentKey(advance))
	toID := admin(t, to, "CLUSTER", "MYID")
	admin(t, to, "CLUSTER", "SETSLOT", slot, "IMPORTING", admin(t, from, "CLUSTER", "MYID"))
	admin(t, from, "CLUSTER", "SETSLOT", slot, "MIGRATING", toID)
	s.WantCode(fault.Unavailable, advance)
	s.WantTable("t", "f=1")

	host, port, _ := strings.Cut(to.Address, ":")
	for key := range strings.FieldsSeq(strings.Trim(admin(t, from, "CLUSTER", "GETKEYSINSLOT", slot, 1000), "[]")) {
		admin(t, from, "MIGRATE", host, port, key, 0, 5000)
	}
	s.WantCode(fault.Unavailable, advance)
	s.WantCode(fault.Unavailable, s.Read("t", "", "", 1))
	for _, node := range []*testenv.RedisServer{to, from, cluster.Nodes[2]} {
		admin(t, node, "CLUSTER", "SETSLOT", slot, "NODE", toID)
	}
	applyEventually(s, advance)
	s.WantTable("t", "f=2", "k=v")
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	group := testenv.RedisSentinel(t)
	s := open(t, Config{URL: testenv.Patient(group.URL)})
	kvtest.WantCheck(open(t, Config{URL: group.Sentinel.URL}), "redis", levelFailed, "redis+sentinel://")

	replicated := s
	replicated.Store = open(t, Config{URL: group.URL, WaitReplicas: 1}).Store
	applyEventually(replicated, s.Commit(kvtest.Guard("t", "f", "", "1"), kvtest.Insert("t", "a", "before")))
	s.WantTable("t", "a=before", "f=1")

	group.Nodes[0].Kill()
	applyEventually(s, s.Commit(kvtest.Guard("t", "f", "1", "2"), kvtest.Insert("t", "b", "after")))
	s.WantTable("t", "a=before", "b=after", "f=2")
	testenv.Eventually(t, func(ctx context.Context) error {
		if primary, err := group.Primary(ctx); primary != group.Nodes[1] {
			return fmt.Errorf("the replica is not the primary: %w", err)
		}
		return nil
	})
	kvtest.Run(t, s.Store)
}

func TestPasswordAndTLS(t *testing.T) {
	t.Parallel()
	certs := testenv.TLS(t)
	server := testenv.RedisTLS(t, certs, "--requirepass", "open/sesame")
	good := Config{
		URL:    testenv.Patient("rediss://:open%2Fsesame@" + server.Address),
		CAFile: certs.CAFile, CertFile: certs.ClientCertFile, KeyFile: certs.ClientKeyFile,
	}
	kvtest.Run(t, open(t, good).Store)

	for name, spoil := range map[string]func(*Config){
		"wrong password":    func(c *Config) { c.URL = "rediss://:shut-sesame@" + server.Address },
		"no password":       func(c *Config) { c.URL = server.URL },
		"another authority": func(c *Config) { c.CAFile = testenv.TLS(t).CAFile },
		"no client certificate": func(c *Config) {
			c.CertFile = ""
			c.KeyFile = ""
		},
	} {
		t.Run(name, func(t *testing.T) {
			config := good
			spoil(&config)
			s := open(t, config)
			kvtest.WantCheck(s, "redis", levelFailed, "cannot reach")
			said := fmt.Sprint(s.WantCode(fault.Unavailable, s.Read("t", "", "", 1)),
				s.Store.Inspect(t.Context()))
			if strings.Contains(said, "sesame") {
				t.Errorf("the password appears in %q", said)
			}
		})
	}
}

// documentedCommands are those that docs/redis.md says a user needs.
const documentedCommands = "+ping +eval +evalsha +zadd +zrem +zrange +zscore " +
	"+zcard +zlexcount +zremrangebylex +unlink +rename"

func addUser(t *testing.T, server *testenv.RedisServer, name, rules string) {
	t.Helper()
	words := []any{"ACL", "SETUSER", name, "on", ">secret", "~stepmesh:*"}
	for rule := range strings.FieldsSeq(rules) {
		words = append(words, rule)
	}
	admin(t, server, words...)
}

func TestRestrictedUsers(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	user := func(t *testing.T, name, rules string) kvtest.Sandbox {
		addUser(t, server, name, rules)
		return open(t, Config{URL: testenv.Patient("redis://" + name + ":secret@" + server.Address)})
	}
	t.Run("without CONFIG and MODULE", func(t *testing.T) {
		s := user(t, "managed", "+@all -config -module")
		kvtest.Run(t, s.Store)
		kvtest.WantCheck(s, "redis persistence", levelWarning, "CONFIG failed")
		kvtest.WantCheck(s, "redis eviction", levelOK, "noeviction")
	})
	t.Run("with only the documented commands", func(t *testing.T) {
		s := user(t, "least", documentedCommands)
		kvtest.Run(t, s.Store)
		kvtest.WantCheck(s, "redis", levelWarning, "INFO failed")
	})
	t.Run("a denied command leaves nothing half written", func(t *testing.T) {
		s := user(t, "short", "+@all -unlink")
		s.Apply(kvtest.Guard("t", "f", "", "1"))
		message := s.WantCode(fault.Unavailable,
			s.Commit(kvtest.Guard("t", "f", "1", "2"), kvtest.Put("t", "a", ""), kvtest.Drop("u")))
		if !strings.Contains(message, "UNLINK") {
			t.Errorf("%q does not name the command", message)
		}
		s.WantTable("t", "f=1")
	})
}
