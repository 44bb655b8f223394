package rediskv

import (
	"testing"

	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestInspectJudgesSettings(t *testing.T) {
	server := testenv.Redis(t)
	s := open(t, Config{URL: server.URL})
	for _, c := range []struct {
		setting, value, check string
		level                 pb.CheckLevel
	}{
		{"maxmemory-policy", "noeviction", "redis eviction", levelOK},
		{"maxmemory-policy", "volatile-lru", "redis eviction", levelOK},
		{"maxmemory-policy", "allkeys-lru", "redis eviction", levelFailed},
		{"appendfsync", "everysec", "redis persistence", levelOK},
		{"appendfsync", "no", "redis persistence", levelWarning},
		{"appendfsync", "always", "redis persistence", levelOK},
		{"appendonly", "no", "redis persistence", levelWarning},
	} {
		admin(t, server, "CONFIG", "SET", c.setting, c.value)
		kvtest.WantCheck(s, c.check, c.level, c.setting)
	}
}

func TestInspectJudgesVersions(t *testing.T) {
	for _, c := range []struct {
		version string
		fsync   bool
		level   pb.CheckLevel
	}{
		{"6.2.14", false, levelFailed}, {"7.0.15", false, levelOK}, {"7.0.15", true, levelFailed},
		{"7.2.0", true, levelOK}, {"10.0.0", true, levelOK}, {"", false, levelWarning},
	} {
		store := Store{durability: durability{fsync: c.fsync}}
		if got := store.checkVersion(map[string]string{"redis_version": c.version}); got.GetLevel() != c.level {
			t.Errorf("%+v: got {%v}", c, got)
		}
	}
}
