package deploy

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

// startAPIServer returns a kubectl for a new API server, which treats a warning as an error.
func startAPIServer(t *testing.T) (kubectl func(input string, args ...string) error) {
	dir := t.TempDir()
	certificates := testenv.TLS(t)
	etcd := "http://" + testenv.Address(t)
	peer := "http://" + testenv.Address(t)
	address := testenv.Address(t)
	testenv.Run(t, testenv.Command{Path: "etcd", Args: []string{
		"--data-dir", dir + "/etcd", "--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--unsafe-no-fsync",
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
	}})
	host, port, _ := net.SplitHostPort(address)
	testenv.Run(t, testenv.Command{Path: "kube-apiserver", Args: []string{
		"--etcd-servers", etcd,
		"--bind-address", host,
		"--advertise-address", host,
		"--secure-port", port,
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--cert-dir", dir,
		"--tls-cert-file", certificates.ServerCertFile,
		"--tls-private-key-file", certificates.ServerKeyFile,
		"--client-ca-file", certificates.CAFile,
		"--service-account-issuer=test",
		"--service-account-key-file", certificates.ServerCertFile,
		"--service-account-signing-key-file", certificates.ServerKeyFile,
		// conda-forge's etcd is too old to keep the cache current, and reads would wait for it.
		"--watch-cache=false",
		// No controller runs here to make a namespace's service account.
		"--disable-admission-plugins=ServiceAccount",
	}})
	kubectl = func(input string, args ...string) error {
		kubeconfig := write(dir+"/kubeconfig", "")
		flags := []string{
			"--server=https://" + address,
			"--certificate-authority", certificates.CAFile,
			"--cache-dir", dir + "/cache",
			"--warnings-as-errors",
			"--client-certificate", certificates.ClientCertFile,
			"--client-key", certificates.ClientKeyFile,
			"--request-timeout", patience.String(),
		}
		cmd := command(t, []string{"KUBECONFIG=" + kubeconfig}, "kubectl", append(flags, args...)...)
		cmd.Stdin = strings.NewReader(input)
		_, err := output(cmd)
		return err
	}
	await(t, "the API server's port", func() error { return dial(address) })
	await(t, "the API server", func() error { return kubectl("", "get", "--raw=/readyz") })
	return kubectl
}

func TestAnAPIServerAcceptsEveryOverlay(t *testing.T) {
	t.Parallel()
	kubectl := startAPIServer(t)
	accept := func(input string, args ...string) {
		t.Helper()
		if err := kubectl(input, args...); err != nil {
			t.Fatal(err)
		}
	}
	// Pod Security only warns about a workload. It is enforced on the pods.
	acceptWithPods := func(overlay string) {
		t.Helper()
		accept("", "apply", "-k", filepath.Join(root, overlay))
		var pods strings.Builder
		for _, workload := range render(t, overlay).workloads() {
			spec := workload.Get("spec.template.spec").Raw
			for _, claim := range workload.Get("spec.volumeClaimTemplates").Array() {
				volume := fmt.Sprintf(`{"name":%[1]q,"persistentVolumeClaim":{"claimName":%[1]q}}`, nameOf(claim))
				spec = strings.Replace(spec, `"volumes":[`, `"volumes":[`+volume+",", 1)
			}
			fmt.Fprintf(&pods,
				`{"apiVersion":"v1","kind":"Pod","metadata":{"name":%q,"namespace":"stepmesh","labels":%s},"spec":%s}`,
				nameOf(workload), workload.Get("spec.template.metadata.labels").Raw, spec)
		}
		accept(pods.String(), "create", "--dry-run=server", "-f", "-")
	}

	// The default needs no custom resource. Each later overlay is applied over the one before.
	acceptWithPods("k8s")
	accept(makeSecrets(t, t.TempDir()).Raw, "apply", "--server-side", "-f", "-")
	if err := kubectl("", "create", "-f", root+"/.tools/crds"); err != nil {
		t.Fatalf("%v; run `make test-tools`", err)
	}
	accept("", "wait", "--for=condition=Established", "customresourcedefinitions", "--all")
	for _, overlay := range append(overlays[1:], generatedOverlay(t)) {
		acceptWithPods(overlay)
	}

	for want, object := range map[string]string{
		`violates PodSecurity "restricted`: `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"lax"},
			"spec":{"containers":[{"name":"main","image":"x"}]}}`,
		`would violate PodSecurity`: `{"apiVersion":"batch/v1","kind":"Job","metadata":{"name":"lax"},
			"spec":{"template":{"spec":{"restartPolicy":"Never","containers":[{"name":"main","image":"x"}]}}}}`,
		`unknown field "spec.cooldown"`: `{"apiVersion":"keda.sh/v1alpha1","kind":"ScaledObject",
			"metadata":{"name":"misspelt"},
			"spec":{"cooldown":1,"scaleTargetRef":{"name":"x"},"triggers":[{"type":"cpu","metadata":{}}]}}`,
	} {
		err := kubectl(object, "create", "--namespace=stepmesh", "-f", "-")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the server would miss a real mistake: got %v, want %s", err, want)
		}
	}
}
