package deploy

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

// cluster does for rendered manifests what a kubelet would.
type cluster struct {
	*host
	objects manifests
}

// newCluster has the manifests' pods and the guide's secrets, with nothing started.
func newCluster(t *testing.T, objects manifests) *cluster {
	c := &cluster{newHost(t), objects}
	for _, workload := range objects.workloads() {
		for i := range max(1, workload.Get("spec.replicas").Int()) {
			p := c.add(fmt.Sprint(nameOf(workload), "-", i), nameOf(workload))
			p.template = workload.Get("spec.template")
			for _, port := range p.container("ports").Array() {
				address := testenv.Address(t)
				p.ports[port.Get("name").Str] = address
				p.ports[port.Get("containerPort").Raw] = address
				if service := workload.Get("spec.serviceName").Str; objects.of("Service").isHeadless(service) {
					route := p.name + "." + service + ":" + port.Get("containerPort").Raw
					c.routes[route] = []endpoint{{p, port.Get("name").Str}}
				}
			}
		}
	}
	for _, service := range objects.of("Service") {
		for _, p := range c.selected(gjson.Parse(`{"matchLabels":` + service.Get("spec.selector").Raw + `}`)) {
			for _, port := range service.Get("spec.ports").Array() {
				qualified := nameOf(service) + "." + service.Get("metadata.namespace").Str + ".svc"
				for _, name := range []string{nameOf(service), qualified} {
					address := name + ":" + port.Get("port").Raw
					c.routes[address] = append(c.routes[address], endpoint{p, port.Get("targetPort").String()})
				}
			}
		}
	}
	c.applySecrets()
	return c
}

func (m manifests) isHeadless(name string) bool {
	return slices.ContainsFunc(m, func(service gjson.Result) bool {
		return nameOf(service) == name && service.Get("spec.clusterIP").Str == "None"
	})
}

func (p *pod) container(path string) gjson.Result { return p.template.Get("spec.containers.0." + path) }

func (c *cluster) selected(selector gjson.Result) []*pod {
	return slices.DeleteFunc(c.named(),
		func(p *pod) bool { return !selects(selector, p.template.Get("metadata.labels").Map()) })
}

// applySecrets runs the guide's command, and updates the files of pods that are running.
func (c *cluster) applySecrets() {
	c.objects = slices.Concat(makeSecrets(c.t, c.secrets).Get("items").Array(), c.objects)
	for _, p := range c.pods {
		c.configure(p)
		if p.process != nil {
			c.mount(p)
		}
	}
}

func (c *cluster) data(kind, name string) map[string]string {
	c.t.Helper()
	data := map[string]string{}
	for key, value := range c.objects.of(kind).find(c.t, name).Get("data").Map() {
		data[key] = value.Str
		if kind == "Secret" {
			data[key] = string(must(base64.StdEncoding.DecodeString(value.Str)))
		}
	}
	return data
}

// secret follows a reference with a name and a key.
func (c *cluster) secret(reference gjson.Result) string {
	c.t.Helper()
	value, found := c.data("Secret", reference.Get("name").Str)[reference.Get("key").Str]
	if !found {
		c.t.Fatalf("there is no %s", reference.Raw)
	}
	return value
}

var variableReference = regexp.MustCompile(`\$\((\w+)\)`)

func (c *cluster) configure(p *pod) {
	env := map[string]string{}
	expand := func(text string) string {
		return variableReference.ReplaceAllStringFunc(text, func(reference string) string {
			value, found := env[strings.Trim(reference, "$()")]
			if !found {
				c.t.Fatalf("%s uses %s before it is set", p.name, reference)
			}
			return value
		})
	}
	for _, name := range texts(p.container("envFrom.#.configMapRef.name")) {
		for key, value := range c.data("ConfigMap", name) {
			env[key] = value
		}
	}
	for _, variable := range p.container("env").Array() {
		value := expand(variable.Get("value").Str)
		if reference := variable.Get("valueFrom.secretKeyRef"); reference.Exists() {
			value = c.secret(reference)
		} else if variable.Get("valueFrom.fieldRef.fieldPath").Str == "metadata.name" {
			value = p.name
		}
		env[variable.Get("name").Str] = value
	}
	p.env = nil
	p.command = nil
	for name, value := range env {
		p.env = append(p.env, name+"="+value)
	}
	for _, word := range slices.Concat(texts(p.container("command")), texts(p.container("args"))) {
		// This stands for the user's own code.
		p.command = append(p.command,
			strings.Replace(expand(word), "worker.py", root+"/examples/polyglot/worker.py", 1))
	}
	for _, mount := range p.container("volumeMounts").Array() {
		dir := mount.Get("mountPath").Str + "/"
		volume := p.template.Get(`spec.volumes.#(name==` + mount.Get("name").Raw + `)`)
		p.files[dir] = ""
		for kind, name := range map[string]string{
			"Secret":    volume.Get("secret.secretName").Str,
			"ConfigMap": volume.Get("configMap.name").Str,
		} {
			if name == "" {
				continue
			}
			for key, text := range c.data(kind, name) {
				p.files[dir+key] = text
			}
		}
	}
}

// probe runs a pod's readinessProbe or livenessProbe once.
func (c *cluster) probe(p *pod, kind string) error {
	probe := p.container(kind)
	address := p.ports[probe.Get("@values.#.port|0").String()]
	switch {
	case probe.Get("httpGet").Exists():
		scheme := "http://"
		if probe.Get("httpGet.scheme").Str == "HTTPS" {
			scheme = "https://"
		}
		trust := &tls.Config{InsecureSkipVerify: true} // as a kubelet does
		_, err := get(scheme+address+probe.Get("httpGet.path").Str, "", trust)
		return err
	case probe.Get("grpc").Exists():
		conn := must(rpc.Dial(address))
		defer conn.Close()
		answer, err := healthpb.NewHealthClient(conn).Check(c.t.Context(), &healthpb.HealthCheckRequest{})
		if err == nil && answer.GetStatus() != healthpb.HealthCheckResponse_SERVING {
			return fmt.Errorf("it is %v", answer.GetStatus())
		}
		return err
	case probe.Get("exec").Exists():
		words := c.localizeAll(p, texts(probe.Get("exec.command")))
		_, err := output(command(c.t, p.env, words[0], words[1:]...))
		return err
	default:
		return dial(address)
	}
}

func (c *cluster) awaitProbe(kind string, pods []*pod) {
	c.t.Helper()
	c.awaitPods(pods, "through its "+kind, func(p *pod) error { return c.probe(p, kind) })
}

// up starts pods all at once, and waits for both of their probes.
func (c *cluster) up(pods ...*pod) {
	c.t.Helper()
	c.start(pods...)
	c.awaitProbe("livenessProbe", pods)
	c.awaitProbe("readinessProbe", pods)
}

// get fails on any status but 200.
func get(url, token string, trust *tls.Config) (gjson.Result, error) {
	request := must(http.NewRequest(http.MethodGet, url, nil))
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	client := http.Client{
		Timeout:   patience,
		Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true},
	}
	response, err := client.Do(request)
	if err != nil {
		return gjson.Result{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return gjson.ParseBytes(body), err
}
