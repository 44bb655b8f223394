// Package secretdir keeps a mesh's tokens, passwords and certificates in a folder, and gives them
// the forms that k8s/ and compose.yaml expect.
package secretdir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2/maybe"
	"github.com/joho/godotenv"
)

const authFile = "auth/tokens.yaml"

// Options say under which names the mesh is reached.
type Options struct {
	// KubeNamespace is the Kubernetes namespace.
	KubeNamespace string
	// Hosts are further DNS names of the coordinators and the gateway.
	Hosts []string
}

// Dir is a complete folder of secrets.
type Dir struct {
	// Written lists the files that were new or renewed.
	Written []string

	path    string
	options Options
	// contents is by file name.
	contents map[string]string
}

var (
	label    = `[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?`
	kubeName = regexp.MustCompile(`^` + label + `$`)
	// A password goes unquoted into URLs, and into NATS's configuration, where a digit starts a number.
	plainPassword = regexp.MustCompile(`^[A-Za-z][\w-]{15,}$`)
)

// Complete makes whatever a folder lacks, and renews the certificates that need it.
func Complete(path string, options Options) (_ *Dir, err error) {
	if !kubeName.MatchString(options.KubeNamespace) {
		return nil, fmt.Errorf("%q is not a Kubernetes namespace: use lower-case letters, digits and hyphens",
			options.KubeNamespace)
	}
	options.Hosts, err = normalHosts(options.Hosts)
	if err != nil {
		return nil, err
	}
	d := &Dir{options: options, contents: map[string]string{}}
	d.path, err = filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	steps := []func() error{
		d.prepare,
		d.completeTokens,
		d.completePasswords,
		d.completeCertificates,
		d.writeComposeFile,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *Dir) file(name string) string { return filepath.Join(d.path, name) }

func (d *Dir) prepare() error {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return err
	}
	auth := filepath.Dir(d.file(authFile))
	_, notOurs := os.Stat(auth)
	if _, noAuthority := os.Stat(d.file("ca.crt")); len(entries) > 0 && notOurs != nil && noAuthority != nil {
		return fmt.Errorf("%s holds other files; give a folder for the secrets alone", d.path)
	}
	// Compose mounts the auth file's folder for another user. The file holds only hashes.
	if err := os.MkdirAll(auth, 0o755); err != nil {
		return err
	}
	if err := os.Chmod(auth, 0o755); err != nil {
		return err
	}
	return os.WriteFile(d.file(".gitignore"), []byte("*\n"), 0o600)
}

// load reads a file as an editor may have saved it, and reports whether it exists.
func (d *Dir) load(name string) (found bool, err error) {
	text, err := os.ReadFile(d.file(name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	d.contents[name] = strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	return true, err
}

func (d *Dir) save(name, text string) error {
	d.contents[name] = strings.TrimSpace(text)
	d.Written = append(d.Written, name)
	return maybe.WriteFile(d.file(name), []byte(d.contents[name]+"\n"), 0o600)
}

func (d *Dir) completePasswords() error {
	names := []string{"redis.password", "nats-coordinator.password", "nats-worker.password", "nats-route.password"}
	for _, name := range names {
		found, err := d.load(name)
		if err == nil && !found {
			err = d.save(name, "p"+rand.Text())
		}
		if err != nil {
			return err
		}
		if !plainPassword.MatchString(d.contents[name]) {
			return fmt.Errorf(
				"%s must start with a letter, and have 16 or more letters, digits, - and _; delete it to get a new one",
				d.file(name))
		}
	}
	return nil
}

func (d *Dir) writeComposeFile() error {
	quoted, err := godotenv.Marshal(map[string]string{
		"AUTH_DIR":                  filepath.Dir(d.file(authFile)),
		"COORDINATOR_TOKEN":         d.contents["coordinator.token"],
		"WORKER_TOKEN":              d.contents["worker.token"],
		"REDIS_PASSWORD":            d.contents["redis.password"],
		"NATS_COORDINATOR_PASSWORD": d.contents["nats-coordinator.password"],
		"NATS_WORKER_PASSWORD":      d.contents["nats-worker.password"],
	})
	if err != nil {
		return err
	}
	return maybe.WriteFile(d.file("compose.env"), []byte(quoted+"\n"), 0o600)
}

// Secrets is a Kubernetes List, ready for encoding/json. The authority's key, and the admin's and
// the client's tokens, stay in the folder.
func (d *Dir) Secrets() map[string]any {
	var items []any
	add := func(name, kind string, files map[string]string) {
		data := map[string][]byte{}
		for key, file := range files {
			data[key] = []byte(d.contents[file])
		}
		metadata := map[string]any{
			"name":      "stepmesh-" + name,
			"namespace": d.options.KubeNamespace,
			"labels":    map[string]string{"app.kubernetes.io/part-of": "stepmesh"},
		}
		secret := map[string]any{"apiVersion": "v1", "kind": "Secret", "type": kind, "data": data, "metadata": metadata}
		items = append(items, secret)
	}
	add("auth", "Opaque", map[string]string{"tokens.yaml": authFile})
	for _, name := range []string{"coordinator", "worker", "monitor"} {
		add(name+"-token", "Opaque", map[string]string{"token": name + ".token"})
	}
	add("redis", "Opaque", map[string]string{"password": "redis.password"})
	add("nats", "Opaque", map[string]string{
		"coordinator-password": "nats-coordinator.password",
		"worker-password":      "nats-worker.password",
		"route-password":       "nats-route.password",
	})
	for _, holder := range d.holders() {
		add(holder.name+"-tls", "kubernetes.io/tls", map[string]string{
			"ca.crt":  "ca.crt",
			"tls.crt": holder.name + ".crt",
			"tls.key": holder.name + ".key",
		})
	}
	return map[string]any{"apiVersion": "v1", "kind": "List", "items": items}
}
