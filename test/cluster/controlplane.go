//go:build linux

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os/exec"
	"time"
)

// makeCredentials writes the API server's certificate and the one token that every component uses,
// and returns the kubeconfig.
func makeCredentials(dir string) string {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.ParseIP(controlAddress)},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(24 * time.Hour),
	}
	signed := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	private := pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(key))})
	token := rand.Text()
	write(dir+"/api.crt", string(certificate))
	write(dir+"/api.key", string(private))
	write(dir+"/tokens.csv", token+",admin,admin,system:masters\n")

	server := object{"server": "https://" + controlAddress + ":6443", "certificate-authority-data": certificate}
	kubeconfig := toJSON(object{
		"apiVersion":      "v1",
		"kind":            "Config",
		"clusters":        []object{{"name": "test", "cluster": server}},
		"users":           []object{{"name": "test", "user": object{"token": token}}},
		"contexts":        []object{{"name": "test", "context": object{"cluster": "test", "user": "test"}}},
		"current-context": "test",
	})
	write(dir+"/kubeconfig", kubeconfig)
	return kubeconfig
}

// startControlPlane runs outside the virtual machine, where the processor is not emulated.
func startControlPlane(dir string) {
	const etcd = "http://127.0.0.1:2379"
	serve("etcd", exec.Command("etcd", "--data-dir", dir+"/etcd", "--unsafe-no-fsync",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd))
	serve("kube-apiserver", exec.Command("kube-apiserver",
		"--etcd-servers", etcd,
		"--bind-address", controlAddress,
		"--advertise-address", controlAddress,
		"--service-cluster-ip-range", serviceRange,
		"--tls-cert-file", dir+"/api.crt",
		"--tls-private-key-file", dir+"/api.key",
		"--token-auth-file", dir+"/tokens.csv",
		"--authorization-mode=RBAC",
		"--service-account-issuer=test",
		"--service-account-key-file", dir+"/api.key",
		"--service-account-signing-key-file", dir+"/api.key",
		"--kubelet-preferred-address-types=InternalIP",
		"--allow-privileged",
		"--feature-gates=MutatingAdmissionPolicy=true",
		"--runtime-config=admissionregistration.k8s.io/v1beta1=true",
		// conda-forge's etcd is too old to keep the cache current, and reads would wait for it.
		"--watch-cache=false",
	))
	await("the API server", func() { kubectl("get", "--raw=/readyz") })

	kubeconfig := "--kubeconfig=" + dir + "/kubeconfig"
	serve("kube-scheduler", exec.Command("kube-scheduler", kubeconfig, "--leader-elect=false", "--secure-port=0"))
	serve("kube-controller-manager", exec.Command("kube-controller-manager",
		kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--flex-volume-plugin-dir", dir+"/volume-plugins",
		"--node-monitor-grace-period", patience.String(),
	))
	serve("coredns", exec.Command("coredns", "-conf", write(dir+"/Corefile", `cluster.local {
		bind `+controlAddress+`
		errors
		kubernetes {
			kubeconfig `+dir+`/kubeconfig test
		}
	}`)))
}

// startCluster returns once the node is ready and has every image.
func startCluster(dir string) {
	startNetwork()
	startNode(dir)
	startControlPlane(dir)
	kubectl("create", "-f", ".tools/crds")
	kubectl("create", "-f", "test/cluster/testdata/storage.yaml", "-f", "test/cluster/testdata/slow-node.yaml")
	await("the node", func() { kubectl("wait", "node/node", "--for=condition=Ready", "--timeout=1m") })
}
