package rediskv

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

func TestBadSettingsAreRefusedWithoutShowingThePassword(t *testing.T) {
	certs := testenv.TLS(t)
	const plain, secure = "redis://127.0.0.1:1", "rediss://:sesame@127.0.0.1:1"
	for _, c := range []struct {
		config Config
		want   string
	}{
		{Config{}, "must start with"},
		{Config{URL: "user:sesame@127.0.0.1:1"}, "must start with"},
		{Config{URL: "redis://:sesame/x@127.0.0.1:1"}, "percent-encode"},
		{Config{URL: "redis://:1/sesame@127.0.0.1:1"}, "percent-encode"},
		{Config{URL: "redis://:1#sesame@127.0.0.1:1"}, "percent-encode"},
		{Config{URL: "redis+cluster://:1?sesame@127.0.0.1:1"}, "percent-encode"},
		{Config{URL: "redis+sentinel://127.0.0.1:1?master_name=m&password=a&sesame"}, "percent-encode"},
		{Config{URL: plain + "?colour=red"}, "colour"},
		{Config{URL: "redis+sentinel://:sesame@127.0.0.1:1"}, "master_name"},
		{Config{URL: "redis+sentinel://127.0.0.1:1?master_name=m&route_randomly=true"}, "replicas"},
		{Config{URL: "redis+cluster://127.0.0.1:1?read_only=true"}, "replicas"},
		{Config{URL: plain, WaitReplicas: -1}, "-1"},
		{Config{URL: plain, CAFile: certs.CAFile}, "rediss"},
		{Config{URL: secure, CAFile: certs.CAFile + ".absent"}, "CA file"},
		{Config{URL: secure, CAFile: certs.ClientKeyFile}, "no PEM certificate"},
		{Config{URL: secure, CertFile: certs.ClientCertFile}, "both"},
		{Config{URL: secure, CertFile: certs.ClientCertFile, KeyFile: certs.ServerKeyFile}, "client certificate"},
	} {
		_, err := Open(c.config)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%+v: got %v, want %q", c.config, err, c.want)
		}
	}
}

func TestEchoedPasswordIsHidden(t *testing.T) {
	store := open(t, Config{URL: "redis+sentinel://:first@127.0.0.1:1?master_name=m&password=second"}).Store.(*Store)
	if got := store.describe(errors.New("unknown command AUTH first second")); got != "unknown command AUTH *** ***" {
		t.Fatalf("got %q", got)
	}
}

func TestUnixSocket(t *testing.T) {
	// A test's own directory can be too long for a socket's path.
	dir, err := os.MkdirTemp("", "redis")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "socket")
	testenv.Redis(t, "--unixsocket", socket)
	s := open(t, Config{URL: "unix://" + socket})
	s.Apply(nil, kvtest.Put("t", "k", "v"))
	s.WantTable("t", "k=v")
}
