package deploy

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

var overlays = []string{
	"k8s", "k8s/production", "k8s/managed-redis", "k8s/managed-postgres", "k8s/workers/go", "k8s/workers/python",
}

// generatedOverlay is the production overlay that `stepmesh deploy-files` writes for a new project, from the root.
func generatedOverlay(t *testing.T) string {
	t.Helper()
	project := t.TempDir() + "/hello"
	checkout := must(filepath.Abs(root))
	succeed(t, command(t, nil, "stepmesh", "new", project))
	succeed(t, command(t, []string{"PYTHONPATH=" + checkout + "/sdk/python/src"},
		"stepmesh", "deploy-files", "--config", project+"/langgraph.json", "--python", program(t, "python")))
	return must(filepath.Rel(checkout, project+"/deploy/production"))
}

func setting(workload gjson.Result, name string) string {
	return workload.Get(`spec.template.spec.containers.0.env.#(name=="` + name + `").value`).Str
}

func TestEveryPodIsFitToRun(t *testing.T) {
	objects := render(t, append(overlays, generatedOverlay(t))...)
	if len(objects.of("Secret")) > 0 {
		t.Error("a Secret is committed")
	}
	for _, workload := range objects.workloads() {
		pod := workload.Get("spec.template.spec")
		for _, path := range []string{
			"readinessProbe", "livenessProbe",
			"resources.requests.cpu", "resources.requests.memory", "resources.limits.memory",
		} {
			if !pod.Get("containers.0." + path).Exists() {
				t.Errorf("%s has no %s", nameOf(workload), path)
			}
		}
		if pod.Get("enableServiceLinks").Raw != "false" || pod.Get("automountServiceAccountToken").Raw != "false" {
			t.Errorf("%s gets Services' variables, or a service account's token", nameOf(workload))
		}
		drain := must(time.ParseDuration(cmp.Or(setting(workload, "STEPMESH_DRAIN_TIMEOUT"), "0s")))
		preStop := pod.Get("containers.0.lifecycle.preStop.sleep.seconds").Num
		left := pod.Get("terminationGracePeriodSeconds").Num - preStop - drain.Seconds()
		if left < 5 {
			t.Errorf("%s has %v s to stop after its drain", nameOf(workload), left)
		}
	}
}

func TestScalersOwnTheirPoolsAndReplicas(t *testing.T) {
	objects := render(t, "k8s/production", "k8s/workers/go", "k8s/workers/python")
	urls := map[string]bool{}
	for _, scaler := range objects.of("ScaledObject") {
		workload := objects.of("Deployment").find(t, scaler.Get("spec.scaleTargetRef.name").Str)
		trigger := scaler.Get("spec.triggers.0.metadata")
		if workload.Get("spec.replicas").Exists() {
			t.Errorf("each apply would undo the scaling of %s", nameOf(workload))
		}
		target := trigger.Get("targetValue").Int()
		if target < 1 || target > gjson.Parse(setting(workload, "STEPMESH_SLOTS")).Int() {
			t.Errorf("%s is to take %d tasks a pod, which its slots do not fit", nameOf(workload), target)
		}
		urls[trigger.Get("url").Str] = true
	}
	if len(urls) != 4 {
		t.Errorf("want a pool for each of four workers, got %v", urls)
	}
}

// admits evaluates ingress policies. The caller is a workload, or "NAMESPACE/" for a pod elsewhere.
func admits(t *testing.T, objects manifests, from, to, port string) bool {
	labelsOf := func(name string) map[string]gjson.Result {
		return objects.workloads().find(t, name).Get("spec.template.metadata.labels").Map()
	}
	namespace, elsewhere := strings.CutSuffix(from, "/")
	matches := func(peer gjson.Result) bool {
		if selector := peer.Get("namespaceSelector"); selector.Exists() {
			labels := fmt.Sprintf(`{"kubernetes.io/metadata.name":%q,"stepmesh-access":"%t"}`,
				namespace, namespace == "labelled")
			return elsewhere && selects(selector, gjson.Parse(labels).Map())
		}
		return !elsewhere && selects(peer.Get("podSelector"), labelsOf(from))
	}
	isolated := false
	for _, policy := range objects.of("NetworkPolicy") {
		if !selects(policy.Get("spec.podSelector"), labelsOf(to)) {
			continue
		}
		isolated = true
		for _, rule := range policy.Get("spec.ingress").Array() {
			ports := texts(rule.Get("ports.#.port"))
			peers := rule.Get("from").Array()
			if (len(ports) == 0 || slices.Contains(ports, port)) &&
				(len(peers) == 0 || slices.ContainsFunc(peers, matches)) {
				return true
			}
		}
	}
	return !isolated
}

func TestNetworkPoliciesAdmitOnlyWhatIsNeeded(t *testing.T) {
	objects := render(t, "k8s/production", "k8s/workers/go")
	const mesh = "checkpointsvc coordinator example-worker my-go-worker nats nodeworker redis toolsvc"
	for target, want := range map[string]string{
		"coordinator:7420":    mesh + " labelled/",
		"coordinator:7422":    mesh + " labelled/ keda/ monitoring/",
		"nodeworker:7423":     mesh + " labelled/",
		"checkpointsvc:7421":  "coordinator",
		"checkpointsvc:7422":  "keda/ monitoring/",
		"toolsvc:7422":        "keda/ monitoring/",
		"redis:6379":          "checkpointsvc",
		"nats:4222":           "coordinator example-worker my-go-worker nodeworker toolsvc",
		"nats:6222":           "nats",
		"nats:8222":           "toolsvc",
		"example-worker:7424": "",
	} {
		to, port, _ := strings.Cut(target, ":")
		admitted := slices.DeleteFunc(strings.Fields(mesh+" labelled/ keda/ monitoring/ other/"),
			func(from string) bool { return !admits(t, objects, from, to, port) })
		if got := strings.Join(admitted, " "); got != want {
			t.Errorf("%s admits %q, want %q", target, got, want)
		}
	}
}

func TestDockerSeesEveryPackageOfTheImage(t *testing.T) {
	included := strings.Fields(string(must(os.ReadFile(root + "/.dockerignore"))))
	list := exec.Command("go", "list", "-deps", "./cmd/stepmesh", "./k8s/example")
	list.Dir = root
	for path := range strings.FieldsSeq(succeed(t, list)) {
		dir, ours := strings.CutPrefix(path, "github.com/stepmesh/stepmesh/")
		top, _, _ := strings.Cut(dir, "/")
		if ours && !slices.Contains(included, "!"+top) && !slices.Contains(included, "!"+dir) {
			t.Errorf(".dockerignore leaves out %s", dir)
		}
	}
}
