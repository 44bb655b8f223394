package secretdir

import (
	"crypto/x509"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/internal/access/authfile"
)

func complete(t *testing.T, path string, hosts ...string) *Dir {
	t.Helper()
	d, err := Complete(path, Options{KubeNamespace: "stepmesh", Hosts: hosts})
	must(t, err)
	return d
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantWritten(t *testing.T, d *Dir, want ...string) {
	t.Helper()
	if !slices.Equal(d.Written, want) {
		t.Errorf("wrote %q, want %q", d.Written, want)
	}
}

func encoded(t *testing.T, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	must(t, err)
	return string(text)
}

func TestARepeatChangesNothing(t *testing.T) {
	first := complete(t, t.TempDir())
	for _, name := range []string{"worker.token", "redis.password"} {
		must(t, os.WriteFile(first.file(name), []byte("\ufeff"+first.contents[name]+"\r\n"), 0o600))
	}
	second := complete(t, first.path)
	wantWritten(t, second)
	if encoded(t, first.Secrets()) != encoded(t, second.Secrets()) {
		t.Error("the Secrets changed")
	}
}

func TestWhatIsPrivateStaysSo(t *testing.T) {
	d := complete(t, filepath.Join(t.TempDir(), "new"))
	secrets := encoded(t, d.Secrets())
	for name, wanted := range map[string]bool{
		"worker.token": true,
		"ca.key":       false,
		"admin.token":  false,
		"client.token": false,
	} {
		if strings.Contains(secrets, encoded(t, []byte(d.contents[name]))) != wanted {
			t.Errorf("%s is among the Secrets: want %t", name, wanted)
		}
	}
	for _, name := range append(d.Written, ".", "compose.env") {
		info, err := os.Stat(d.file(name))
		must(t, err)
		if shared := info.Mode().Perm()&0o077 != 0; shared != (name == authFile) {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestADeletedTokenIsReplacedAndRevoked(t *testing.T) {
	old := complete(t, t.TempDir())
	must(t, os.Remove(old.file("worker.token")))
	d := complete(t, old.path)
	wantWritten(t, d, authFile, "worker.token")
	for token, wanted := range map[string]bool{
		old.contents["worker.token"]: false,
		d.contents["worker.token"]:   true,
		old.contents["admin.token"]:  true,
	} {
		if strings.Contains(d.contents[authFile], authfile.Hash(token)) != wanted {
			t.Errorf("a token is accepted: want %t", wanted)
		}
	}
}

func TestCertificatesAreRenewed(t *testing.T) {
	d := complete(t, t.TempDir())
	wantWritten(t, complete(t, d.path, "Mesh.Example.com."), "services.key", "services.crt")
	wantWritten(t, complete(t, d.path))

	authority, err := d.loadPair("ca")
	must(t, err)
	aging, err := d.loadPair("services")
	must(t, err)
	must(t, d.issue("services", &x509.Certificate{
		DNSNames:    aging.Leaf.DNSNames,
		IPAddresses: aging.Leaf.IPAddresses,
		NotAfter:    time.Now().Add(renewWithin - time.Hour),
	}, &authority))
	wantWritten(t, complete(t, d.path), "services.key", "services.crt")

	must(t, os.Remove(d.file("ca.crt")))
	must(t, os.Remove(d.file("ca.key")))
	d = complete(t, d.path)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(d.contents["ca.crt"]))
	for _, c := range []struct {
		holder, host string
		valid        bool
	}{
		{"services", "mesh.example.com", true},
		{"nats", "nats-2.nats-peers", true},
		{"redis", "redis.stepmesh.svc", true},
		{"toolsvc", "coordinator", false},
		{"client", "", false},
	} {
		pair, err := d.loadPair(c.holder)
		must(t, err)
		if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: c.host}); (err == nil) != c.valid {
			t.Errorf("%s as the server %q: %v", c.holder, c.host, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"ca.key", "", "ca.crt with ca.key"},
		{"worker.token", "smt_other", "worker.token has expired, or is not in"},
		{"redis.password", "has@sign-and-is-long", "redis.password must start with a letter"},
		{authFile, "tokens: [{name: x}]", "tokens.yaml:1"},
	} {
		d := complete(t, t.TempDir())
		must(t, os.WriteFile(d.file(c.file), []byte(c.content), 0o600))
		if _, err := Complete(d.path, d.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.file, err, c.want)
		}
	}
	project := t.TempDir()
	must(t, os.WriteFile(filepath.Join(project, ".gitignore"), []byte("bin\n"), 0o600))
	for want, options := range map[string]Options{
		"holds other files":          {KubeNamespace: "stepmesh"},
		"not a Kubernetes namespace": {KubeNamespace: "My Mesh"},
		`"mesh:7420" must be a DNS`:  {KubeNamespace: "stepmesh", Hosts: []string{"mesh:7420"}},
		`"10.0.0.1" must be a DNS`:   {KubeNamespace: "stepmesh", Hosts: []string{"10.0.0.1"}},
	} {
		if _, err := Complete(project, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
