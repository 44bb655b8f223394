package deploy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

// host runs containers as local processes. It changes only their paths and addresses: each gets a
// folder for its mounts and loopback ports of its own, and a proxy stands for each Service.
type host struct {
	t    *testing.T
	pods []*pod
	// secrets is the folder that `stepmesh secrets` filled.
	secrets string
	// routes gives what answers at each NAME:PORT.
	routes  map[string][]endpoint
	proxies map[string]string
}

type pod struct {
	name, workload string
	command, env   []string
	// files are by their path in the container. A path that ends in a slash is an empty folder.
	files map[string]string
	// ports gives a local address for each port, by number and by name.
	ports map[string]string
	// template is empty for Compose.
	template gjson.Result

	dir     string
	process *testenv.Process
}

type endpoint struct {
	*pod
	port string
}

func newHost(t *testing.T) *host {
	return &host{t: t, secrets: t.TempDir(), routes: map[string][]endpoint{}, proxies: map[string]string{}}
}

func (h *host) add(name, workload string) *pod {
	p := &pod{
		name:     name,
		workload: workload,
		files:    map[string]string{},
		ports:    map[string]string{},
		dir:      h.t.TempDir(),
	}
	h.pods = append(h.pods, p)
	return p
}

// named returns the pods of some workloads, or of all.
func (h *host) named(workloads ...string) []*pod {
	return slices.DeleteFunc(slices.Clone(h.pods),
		func(p *pod) bool { return len(workloads) > 0 && !slices.Contains(workloads, p.workload) })
}

var (
	pathForm    = regexp.MustCompile(`(^|[\s"=])(/(?:etc|data|tmp)\b)`)
	addressForm = regexp.MustCompile(`([a-z0-9.-]+):(\d{4})\b`)
	// Redis takes its port and its interfaces apart.
	barePort      = regexp.MustCompile(`(?m)^(port )?(\d{4})$`)
	allInterfaces = regexp.MustCompile(`(?m)^bind .*$`)
)

// localize rewrites a setting of a container's for this machine.
func (h *host) localize(p *pod, text string) string {
	h.t.Helper()
	own := func(port string) string {
		if p.ports[port] == "" {
			h.t.Fatalf("%s uses port %s, and does not declare it", p.name, port)
		}
		return p.ports[port]
	}
	text = addressForm.ReplaceAllStringFunc(text, func(address string) string {
		switch name, port, _ := strings.Cut(address, ":"); name {
		case "0.0.0.0", "localhost":
			return own(port)
		default:
			return h.resolve(address)
		}
	})
	text = barePort.ReplaceAllStringFunc(text, func(line string) string {
		parts := barePort.FindStringSubmatch(line)
		_, port, _ := strings.Cut(own(parts[2]), ":")
		return parts[1] + port
	})
	return pathForm.ReplaceAllString(allInterfaces.ReplaceAllString(text, "bind 127.0.0.1"), "${1}"+p.dir+"${2}")
}

// resolve returns a local address for NAME:PORT. Callers then see the name localhost, so this
// checks that the servers' certificates have the real one.
func (h *host) resolve(address string) string {
	h.t.Helper()
	if h.proxies[address] != "" {
		return h.proxies[address]
	}
	if len(h.routes[address]) == 0 {
		h.t.Fatalf("nothing answers at %s", address)
	}
	var backends []string
	for _, e := range h.routes[address] {
		if certificate := e.files["/etc/stepmesh/tls/tls.crt"]; certificate != "" {
			name, _, _ := strings.Cut(address, ":")
			pair := must(tls.X509KeyPair([]byte(certificate), []byte(e.files["/etc/stepmesh/tls/tls.key"])))
			if err := pair.Leaf.VerifyHostname(name); err != nil {
				h.t.Fatalf("%s: %v", e.name, err)
			}
		}
		backends = append(backends, e.ports[e.port])
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	h.t.Cleanup(func() { listener.Close() })
	go balance(listener, backends)
	h.proxies[address] = fmt.Sprint("localhost:", listener.Addr().(*net.TCPAddr).Port)
	return h.proxies[address]
}

// balance gives each connection to the next backend that is listening.
func balance(listener net.Listener, backends []string) {
	var turn atomic.Int64
	for {
		caller, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer caller.Close()
			first := int(turn.Add(1))
			for i := range backends {
				if server, err := net.Dial("tcp", backends[(first+i)%len(backends)]); err == nil {
					go func() {
						_, _ = io.Copy(server, caller)
						server.Close()
					}()
					_, _ = io.Copy(caller, server)
					return
				}
			}
		}()
	}
}

func dial(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (h *host) mount(p *pod) {
	for _, path := range slices.Sorted(maps.Keys(p.files)) {
		switch text := p.files[path]; {
		case strings.HasSuffix(path, "/"):
			check(os.MkdirAll(filepath.Join(p.dir, path), 0o700))
		case strings.HasSuffix(path, ".conf") || strings.HasSuffix(path, "tools.yaml"):
			write(filepath.Join(p.dir, path), h.localize(p, text))
		default:
			write(filepath.Join(p.dir, path), text)
		}
	}
}

func (h *host) localizeAll(p *pod, settings []string) (local []string) {
	for _, text := range settings {
		local = append(local, h.localize(p, text))
	}
	return local
}

// start does not wait for the pods to be ready. A pod that ran before keeps its folders.
func (h *host) start(pods ...*pod) {
	for _, p := range pods {
		h.mount(p)
		p.process = testenv.Run(h.t, testenv.Command{
			Path:    program(h.t, p.command[0]),
			Args:    h.localizeAll(p, p.command[1:]),
			Env:     h.localizeAll(p, p.env),
			LogFile: filepath.Join(p.dir, "log"),
		})
	}
}

func (h *host) stop(pods ...*pod) {
	h.t.Helper()
	for _, p := range pods {
		if err := p.process.Stop(patience); err != nil {
			h.t.Fatalf("%s did not stop cleanly: %v", p.name, err)
		}
	}
}

// awaitPods ends the test at once if one of them exits.
func (h *host) awaitPods(pods []*pod, what string, done func(*pod) error) {
	h.t.Helper()
	for _, p := range pods {
		await(h.t, p.name+" to be "+what, func() error {
			for _, other := range pods {
				select {
				case <-other.process.Exited():
					h.t.Fatalf("%s has exited:\n%s", other.name, other.process.LogTail())
				default:
				}
			}
			return done(p)
		})
	}
}

// operator runs the command line as the guide's reader does, through a forwarded port.
type operator struct {
	*host
	env []string
}

func (h *host) operator() operator {
	env := []string{
		"STEPMESH_ADDRESS=" + h.resolve("coordinator:7420"),
		"STEPMESH_TOKEN_FILE=" + h.secrets + "/admin.token",
	}
	return operator{h, env}
}

func (o operator) overTLS() operator {
	return o.with(
		"STEPMESH_TLS_CA_FILE="+o.secrets+"/ca.crt",
		"STEPMESH_TLS_CERT_FILE="+o.secrets+"/client.crt",
		"STEPMESH_TLS_KEY_FILE="+o.secrets+"/client.key",
	)
}

func (o operator) with(env ...string) operator { return operator{o.host, slices.Concat(o.env, env)} }

func (o operator) try(args ...string) (string, error) {
	return output(command(o.t, o.env, "stepmesh", args...))
}

func (o operator) do(args ...string) string {
	o.t.Helper()
	return succeed(o.t, command(o.t, o.env, "stepmesh", args...))
}

func (o operator) refused(want string, args ...string) error {
	if _, err := o.try(args...); err == nil || !strings.Contains(err.Error(), want) {
		return errors.Join(fmt.Errorf("stepmesh %s was not refused with %q", args[0], want), err)
	}
	return nil
}
