package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

type prometheus struct {
	*cluster
	api     string
	targets int
	rules   gjson.Result
}

// startPrometheus configures it from the PodMonitor and the PrometheusRule, as the operator would.
func startPrometheus(c *cluster) prometheus {
	type object = map[string]any
	dir := c.t.TempDir()
	address := testenv.Address(c.t)
	monitor := c.objects.of("PodMonitor").find(c.t, "stepmesh")
	endpoint := monitor.Get("spec.podMetricsEndpoints.0")
	var targets []object
	for _, p := range c.selected(monitor.Get("spec.selector")) {
		labels := object{"namespace": monitor.Get("metadata.namespace").Str, "pod": p.name}
		for key, value := range p.template.Get("metadata.labels").Map() {
			labels["__meta_kubernetes_pod_label_"+regexp.MustCompile(`\W`).ReplaceAllString(key, "_")] = value.Str
		}
		targets = append(targets, object{"targets": []string{p.ports[endpoint.Get("port").Str]}, "labels": labels})
	}
	rules := c.objects.of("PrometheusRule").find(c.t, "stepmesh").Get("spec")
	toPrometheus := strings.NewReplacer("targetLabel", "target_label", "sourceLabels", "source_labels")
	config := object{
		"global":     object{"scrape_interval": "1s", "evaluation_interval": "1s"},
		"rule_files": []string{write(dir+"/rules.yaml", rules.Raw)},
		"scrape_configs": []object{
			{
				"job_name":       "podMonitor",
				"scheme":         endpoint.Get("scheme").Str,
				"static_configs": targets,
				"authorization":  object{"credentials": c.secret(endpoint.Get("authorization.credentials"))},
				"tls_config": object{
					"server_name": endpoint.Get("tlsConfig.serverName").Str,
					"ca_file":     write(dir+"/ca.crt", c.secret(endpoint.Get("tlsConfig.ca.secret"))),
				},
				"relabel_configs": json.RawMessage(toPrometheus.Replace(endpoint.Get("relabelings").Raw)),
			},
		},
	}
	configFile := dir + "/prometheus.yaml"
	write(configFile, string(must(json.Marshal(config))))
	testenv.Run(c.t, testenv.Command{Path: "prometheus", ReadyText: "Server is ready", Args: []string{
		"--config.file", configFile, "--storage.tsdb.path", dir + "/data", "--web.listen-address", address,
	}})
	return prometheus{c, "http://" + address + "/api/v1/", len(targets), rules}
}

// awaitSeries fails at once on a query that Prometheus cannot run.
func (p prometheus) awaitSeries(query string) {
	p.t.Helper()
	await(p.t, query, func() error {
		answer, err := get(p.api+"query?query="+url.QueryEscape(query), "", nil)
		if err != nil {
			p.t.Fatalf("%s: %v", query, err)
		}
		if len(answer.Get("data.result").Array()) == 0 {
			return errors.New("it gives no series")
		}
		return nil
	})
}

func (p prometheus) awaitAlert(name string) {
	p.t.Helper()
	p.awaitSeries(fmt.Sprintf(`ALERTS{alertname=%q, mesh_namespace="default", pool="example"}`, name))
}

var (
	selectorForm = regexp.MustCompile(`\b(stepmesh_\w+|up\b)(\{[^}]*\})?`)
	groupingForm = regexp.MustCompile(`by \(([^)]*)\)`)
)

func (p prometheus) runEveryQuery() {
	t := p.t
	p.awaitSeries(fmt.Sprintf(`sum(max_over_time(up{job="stepmesh"}[1h])) == %d`, p.targets))
	p.awaitSeries(`count(count by (service) (max_over_time(stepmesh_ready[1h]))) == 4`)

	dashboard := gjson.Parse(p.data("ConfigMap", "dashboard")["stepmesh.json"])
	queries := texts(dashboard.Get("panels.#.targets.#.expr|@flatten"))
	for _, variable := range texts(dashboard.Get(`templating.list.#(type=="query")#.query`)) {
		parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable)
		queries = append(queries, fmt.Sprintf("count by (%s) (%s)", parts[2], parts[1]))
	}
	grafana := strings.NewReplacer("$namespace", "stepmesh", "$mesh_namespace", ".*", "$__rate_interval", "5m")
	for i := range queries {
		queries[i] = grafana.Replace(queries[i])
		p.awaitSeries(queries[i])
	}

	alerts := texts(p.rules.Get("groups.0.rules.#.expr"))
	if len(queries) < 20 || len(alerts) < 10 {
		t.Fatalf("found only %d queries and %d alerts", len(queries), len(alerts))
	}
	// A misspelt metric or label would make an alert silent, or merge a panel's lines.
	for _, query := range slices.Concat(queries, alerts) {
		for _, selector := range selectorForm.FindAllString(query, -1) {
			p.awaitSeries(selector)
			if grouping := groupingForm.FindStringSubmatch(query); grouping != nil {
				for label := range strings.SplitSeq(grouping[1], ", ") {
					if label != "le" {
						p.awaitSeries(fmt.Sprintf(`%s and {job="stepmesh", %s!=""}`, selector, label))
					}
				}
			}
		}
	}
	await(t, "every alert to be evaluated, and quiet on a healthy mesh", func() error {
		rules, err := get(p.api+"rules", "", nil)
		states := rules.Get(`data.groups.0.rules.#(health=="ok")#.{name,state}`)
		if len(states.Array()) != len(alerts) || states.Get(`#(state=="firing")`).Exists() ||
			states.Get(`#(name=="StepmeshDown").state`).Str != "inactive" {
			return errors.Join(errors.New(states.Raw), err)
		}
		return nil
	})
}
