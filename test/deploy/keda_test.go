package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

func trusting(authority string) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM([]byte(authority))
	return config
}

// scaler reads a ScaledObject's value as the metrics-api scaler of KEDA 2.20 does.
func (c *cluster) scaler(name string) func() (float64, error) {
	trigger := c.objects.of("ScaledObject").find(c.t, name).Get("spec.triggers.0")
	if trigger.Get("type").Str != "metrics-api" || trigger.Get("metadata.activationTargetValue").Float() != 0 {
		c.t.Fatalf("a single task would not wake %s: %s", name, trigger.Raw)
	}
	parameters := map[string]string{}
	authentication := c.objects.of("TriggerAuthentication").find(c.t, trigger.Get("authenticationRef.name").Str)
	for _, reference := range authentication.Get("spec.secretTargetRef").Array() {
		parameters[reference.Get("parameter").Str] = c.secret(reference)
	}
	var token string
	var trust *tls.Config
	modes := strings.Split(trigger.Get("metadata.authMode").Str, ",")
	if slices.Contains(modes, "bearer") {
		token = parameters["token"]
	}
	if slices.Contains(modes, "tls") {
		trust = trusting(parameters["ca"])
		trust.Certificates = []tls.Certificate{
			must(tls.X509KeyPair([]byte(parameters["cert"]), []byte(parameters["key"]))),
		}
	}
	url := addressForm.ReplaceAllStringFunc(trigger.Get("metadata.url").Str, c.resolve)
	return func() (float64, error) {
		answer, err := get(url, token, trust)
		value := answer.Get(trigger.Get("metadata.valueLocation").Str)
		if err == nil && value.Type != gjson.Number {
			err = fmt.Errorf("%s has no number at the valueLocation", answer.Raw)
		}
		return value.Num, err
	}
}

// followTheCount stops and starts workers where KEDA would. It calls whileStarved when a pool has
// a backlog and no workers.
func followTheCount(c *cluster, o operator, whileStarved func()) {
	t := c.t
	counts := map[string]func() (float64, error){
		"example-worker": c.scaler("example-worker"),
		"toolsvc":        c.scaler("toolsvc"),
	}
	// Each coordinator in turn must give the whole mesh's count.
	have := func(example, tools float64) (err error) {
		for name, want := range map[string]float64{"example-worker": example, "toolsvc": tools} {
			for range c.named("coordinator") {
				if got, failure := counts[name](); got != want || failure != nil {
					err = errors.Join(err, failure, fmt.Errorf("%s has %v tasks, want %v", name, got, want))
				}
			}
		}
		return err
	}
	reach := func(what string, example, tools float64) {
		t.Helper()
		await(t, what, func() error { return have(example, tools) })
	}

	reach("an idle mesh", 0, 0)
	c.stop(c.named("example-worker", "toolsvc")...)
	const backlog = 6
	for i := range backlog {
		o.do("run", "example", `{"seconds":0}`, "--thread", fmt.Sprint("backlog-", i), "--detach")
	}
	reach("a backlog without workers", backlog, 0)
	whileStarved()
	c.up(c.named("example-worker")...)
	reach("the backlog's end, with its threads paused", 0, 0)

	o.do("run", "example", `{"seconds":3600}`, "--thread", "long", "--detach")
	await(t, "the long task's start", func() error {
		if fleet := o.do("workers", "--json"); !strings.Contains(fleet, `"running_tasks":1`) {
			return errors.New(fleet)
		}
		return nil
	})
	if err := have(1, 0); err != nil {
		t.Errorf("while one task runs and none waits: %v", err)
	}

	call := command(t, o.env, "stepmesh", "tools", "call", "queue_health", "{}")
	check(call.Start())
	reach("a tool's call, which counts for toolsvc alone", 1, 1)
	c.up(c.named("toolsvc")...)
	if err := call.Wait(); err != nil {
		t.Errorf("the call that woke toolsvc: %v", err)
	}
	reach("the long task alone again", 1, 0)
	o.do("cancel", "long")
	reach("the end of all work", 0, 0)
}
