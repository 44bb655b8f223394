package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

const exitPaused = 3

func (o operator) pause(thread string) {
	o.t.Helper()
	_, err := o.try("run", "example", `{"seconds":0}`, "--thread", thread)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != exitPaused {
		o.t.Fatalf("the run did not pause: %v", err)
	}
}

func (o operator) resume(thread string) {
	o.t.Helper()
	state := gjson.Parse(o.do("resume", thread, "true"))
	if !state.Get("worked").Bool() || !state.Get("approved").Bool() {
		o.t.Fatalf("the run ended with %s", state.Raw)
	}
}

// exercise uses the example graph and the example tool, with and without a token.
func (o operator) exercise() {
	o.t.Helper()
	client := o.with("STEPMESH_TOKEN_FILE=" + o.secrets + "/client.token")
	client.pause("first")
	client.resume("first")
	if result := client.do("tools", "call", "queue_health", "{}"); !strings.Contains(result, "ok") {
		o.t.Errorf("the tool gave %s", result)
	}
	err := o.with("STEPMESH_TOKEN_FILE="+o.secrets+"/monitor.token").refused("role is monitor", "state", "first")
	if err != nil {
		o.t.Error(err)
	}
	if err := o.with("STEPMESH_TOKEN_FILE=").refused("token", "state", "first"); err != nil {
		o.t.Error(err)
	}
}

func TestTheDefault(t *testing.T) {
	t.Parallel()
	c := newCluster(t, render(t, "k8s"))
	o := c.operator()

	// While Redis and NATS are away, pods must get no traffic and must not be restarted.
	ours := c.named("coordinator", "checkpointsvc", "nodeworker", "toolsvc", "example-worker")
	c.start(ours...)
	c.awaitProbe("livenessProbe", ours)
	for _, p := range ours {
		if c.probe(p, "readinessProbe") == nil {
			t.Errorf("%s is ready without a store", p.name)
		}
	}
	c.up(c.named("nats", "redis")...)
	c.awaitProbe("readinessProbe", ours)
	o.exercise()
	wantPasswords(c)

	o.pause("kept")
	c.stop(c.named("redis", "nats")...)
	c.up(c.named("redis", "nats")...)
	rotateWorkerToken(c, o)
	o.resume("kept")
	replaceLeakedWorkerToken(c, o)
	c.stop(c.named("example-worker", "toolsvc", "nodeworker")...)
	c.stop(c.named("coordinator")...)
	c.stop(c.named("checkpointsvc")...)
}

func wantPasswords(c *cluster) {
	t := c.t
	queues := c.resolve("nats:4222")
	if _, err := nats.Connect(queues); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("NATS without a password: %v", err)
	}
	worker := must(nats.Connect(queues,
		nats.UserInfo("worker", c.data("Secret", "stepmesh-nats")["worker-password"]),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
	defer worker.Close()
	err := errors.Join(worker.Publish("stepmesh.default.ticket", nil), worker.Flush(), worker.LastError())
	if !errors.Is(err, nats.ErrPermissionViolation) {
		t.Errorf("a worker that publishes a ticket: %v", err)
	}

	stranger := redis.NewClient(&redis.Options{Addr: c.resolve("redis:6379")})
	defer stranger.Close()
	if err := stranger.Ping(t.Context()).Err(); !redis.HasErrorPrefix(err, "NOAUTH") {
		t.Errorf("Redis without a password: %v", err)
	}
	store := redis.NewClient(&redis.Options{
		Addr:     c.resolve("redis:6379"),
		Password: c.data("Secret", "stepmesh-redis")["password"],
	})
	defer store.Close()
	config, err := store.ConfigGet(t.Context(), "*").Result()
	if config["appendonly"] != "yes" || config["maxmemory-policy"] != "noeviction" || config["maxmemory"] == "0" {
		t.Errorf("Redis has %v: %v", config, err)
	}
}

// rotateWorkerToken follows the guide, with nothing restarted.
func rotateWorkerToken(c *cluster, o operator) {
	auth := c.secrets + "/auth/tokens.yaml"
	current := c.secrets + "/worker.token"
	old := o.with("STEPMESH_TOKEN_FILE=" + write(c.t.TempDir()+"/old", string(must(os.ReadFile(current)))))
	next := write(c.secrets+"/next", o.do("tokens", "create", auth, "worker-2", "--role", "worker"))
	c.applySecrets()
	await(c.t, "the new token", func() error {
		_, err := o.with("STEPMESH_TOKEN_FILE=" + next).try("tools")
		return err
	})
	check(os.Rename(next, current))
	c.applySecrets()
	old.do("tools")
	o.do("tokens", "revoke", auth, "worker")
	c.applySecrets()
	await(c.t, "the old token's end", func() error { return old.refused("token", "tools") })
}

// replaceLeakedWorkerToken follows the guide, for a token that rotation has given another name.
func replaceLeakedWorkerToken(c *cluster, o operator) {
	current := c.secrets + "/worker.token"
	leaked := o.with("STEPMESH_TOKEN_FILE=" + write(c.t.TempDir()+"/leaked", string(must(os.ReadFile(current)))))
	o.do("tokens", "revoke", c.secrets+"/auth/tokens.yaml", "worker-2")
	check(os.Remove(current))
	c.applySecrets()
	await(c.t, "the leaked token's end", func() error { return leaked.refused("token", "tools") })
	o.pause("afterwards")
}

func TestProduction(t *testing.T) {
	t.Parallel()
	c := newCluster(t, render(t, "k8s/production", "k8s/workers/go", "k8s/workers/python"))
	prometheus := startPrometheus(c)
	c.up(c.pods...)
	o := c.operator().overTLS()
	await(t, "the NATS cluster", func() error {
		state, err := get("http://"+c.resolve("nats:8222")+"/jsz", "", nil)
		if state.Get("meta_cluster.cluster_size").Int() != 3 || state.Get("meta_cluster.leader").Str == "" {
			return errors.Join(errors.New(state.Raw), err)
		}
		return nil
	})
	o.exercise()
	wantCopiesOfTheQueues(c)
	await(t, "the doctor's approval", func() error {
		_, err := o.try("doctor")
		return err
	})
	if got := o.do("workers"); !strings.Contains(got, "python") {
		t.Errorf("the Python worker has not come through the gateway:\n%s", got)
	}
	trust := trusting(c.data("Secret", "stepmesh-client-tls")["ca.crt"])
	_, err := get("https://"+c.resolve("coordinator:7420"), "", trust)
	if err == nil || !strings.Contains(err.Error(), "certificate required") {
		t.Errorf("a caller without a certificate: %v", err)
	}

	// The template's pod serves the example's pool too, since it runs the same program here.
	c.stop(c.named("my-go-worker")...)
	followTheCount(c, o, func() { prometheus.awaitAlert("StepmeshPoolHasNoWorkers") })
	prometheus.runEveryQuery()
}

// wantCopiesOfTheQueues allows two, for a stream that was made before the third server joined.
func wantCopiesOfTheQueues(c *cluster) {
	var copies int64
	for _, p := range c.named("nats") {
		state := must(get("http://"+p.ports["monitor"]+"/jsz?streams=true&config=true", "", nil))
		copies = max(copies, state.Get("account_details.#.stream_detail|@flatten|0.config.num_replicas").Int())
	}
	if copies < 2 {
		c.t.Errorf("NATS keeps %d copies of the queues", copies)
	}
}

func TestAManagedRedis(t *testing.T) {
	t.Parallel()
	checkManagedStore(t, "managed-redis", testenv.Redis(t).URL)
}

func TestAManagedPostgres(t *testing.T) {
	t.Parallel()
	checkManagedStore(t, "managed-postgres", testenv.Postgres(t).URL)
}

// checkManagedStore takes the name that an overlay and its Secret share.
func checkManagedStore(t *testing.T, name, url string) {
	objects := render(t, "k8s/"+name)
	isRedis := func(object gjson.Result) bool { return strings.HasPrefix(nameOf(object), "redis") }
	if slices.ContainsFunc(objects, isRedis) {
		t.Error("it has a Redis of its own")
	}
	encoded := must(json.Marshal([]byte(url)))
	secret := gjson.Parse(fmt.Sprintf(`{"kind":"Secret","metadata":{"name":%q},"data":{"url":%s}}`, name, encoded))
	c := newCluster(t, append(objects, secret))
	c.up(c.named("checkpointsvc")[0])
}

func TestCompose(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.secrets += "/my $ecrets"
	makeSecrets(t, h.secrets)
	must(os.Stat(root + "/compose.yaml")) // for Go's test cache
	render := command(t, nil, "docker-compose", "--file", root+"/compose.yaml",
		"--env-file", h.secrets+"/compose.env", "config", "--format=json")
	services := gjson.Get(succeed(t, render), "services").Map()
	for _, name := range slices.Sorted(maps.Keys(services)) {
		service := services[name]
		p := h.add(name, name)
		p.command = texts(service.Get("entrypoint"))
		if p.command == nil {
			p.command = []string{"stepmesh"}
		}
		p.command = append(p.command, texts(service.Get("command"))...)
		for key, value := range service.Get("environment").Map() {
			p.env = append(p.env, key+"="+value.Str)
		}
		for _, port := range slices.Concat(texts(service.Get("expose")), texts(service.Get("ports.#.target"))) {
			p.ports[port] = testenv.Address(t)
			h.routes[name+":"+port] = []endpoint{{p, port}}
		}
		if open := service.Get(`ports.#(host_ip!="127.0.0.1")`); open.Exists() {
			t.Errorf("%s publishes %s beyond loopback, without TLS", name, open.Raw)
		}
		for _, volume := range service.Get("volumes").Array() {
			// Compose prints a dollar sign twice.
			source := strings.ReplaceAll(volume.Get("source").Str, "$$", "$")
			target := volume.Get("target").Str
			if volume.Get("type").Str != "bind" {
				p.files[target+"/"] = ""
			} else if must(os.Stat(source)).IsDir() {
				p.files[target+"/tokens.yaml"] = string(must(os.ReadFile(source + "/tokens.yaml")))
			} else {
				p.files[target] = string(must(os.ReadFile(source)))
			}
		}
	}
	h.start(h.pods...)
	h.awaitPods(h.pods, "ready", func(p *pod) (err error) {
		if p.ports["7422"] != "" {
			_, err = get("http://"+p.ports["7422"]+"/healthz", "", nil)
		}
		return err
	})
	o := h.operator()
	for _, args := range [][]string{{"draw", "example"}, {"tools", "get", "queue_health"}} {
		await(t, "the workers", func() error {
			_, err := o.try(args...)
			return err
		})
	}
	o.exercise()
}
