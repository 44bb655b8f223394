package system

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestUserWhoIsDeniedConfigAndModule(t *testing.T) {
	t.Parallel()
	for name, startServer := range map[string]func(testing.TB, ...string) *testenv.RedisServer{
		"Redis":  testenv.Redis,
		"Valkey": testenv.Valkey,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := startServer(t)
			addUser := []any{"ACL", "SETUSER", "limited", "on", ">secret", "~*", "+@all", "-config", "-module"}
			if err := server.Do(t.Context(), addUser...).Err(); err != nil {
				t.Fatal(err)
			}
			m := startMesh(t, layout{redisURL: "redis://limited:secret@" + server.Address})
			m.exercise()

			diagnosis, err := m.client.Diagnose(m.ctx)
			m.must(err)
			warned := false
			for _, check := range diagnosis.GetChecks() {
				isWarning := check.GetLevel() == pb.CheckLevel_CHECK_LEVEL_WARNING
				if isWarning && strings.Contains(check.GetDetail(), "CONFIG") {
					warned = true
				}
			}
			if !warned {
				t.Errorf("no check warns that CONFIG is denied: %v", diagnosis.GetChecks())
			}
			doctor := exec.CommandContext(m.ctx, stepmeshBinary, "doctor", "--address", m.coordinators[0].address)
			if output, err := doctor.CombinedOutput(); err != nil {
				t.Errorf("stepmesh doctor: %v\n%s", err, output)
			}
		})
	}
}

func TestPasswordsAndTLS(t *testing.T) {
	t.Parallel()
	const password = "open-sesame"
	certs := testenv.TLS(t)
	redis := testenv.RedisTLS(t, certs, "--requirepass", password)
	nats := testenv.NATS(t, "--user", "mesh", "--pass", password,
		"--tlsverify", "--tlscacert", certs.CAFile, "--tlscert", certs.ServerCertFile, "--tlskey", certs.ServerKeyFile)
	natsURL := "tls://mesh:" + password + "@" + nats.Address
	m := startMesh(t, layout{
		redisURL: "rediss://:" + password + "@" + redis.Address,
		natsURL:  natsURL,
		storeFlags: []string{
			"--redis-ca-file", certs.CAFile,
			"--redis-cert-file", certs.ClientCertFile,
			"--redis-key-file", certs.ClientKeyFile,
		},
		coordinatorFlags: []string{
			"--nats-ca-file", certs.CAFile,
			"--nats-cert-file", certs.ClientCertFile,
			"--nats-key-file", certs.ClientKeyFile,
		},
		workerEnv: []string{
			"STEPMESH_NATS=" + natsURL, "STEPMESH_NATS_CA_FILE=" + certs.CAFile,
			"STEPMESH_NATS_CERT_FILE=" + certs.ClientCertFile, "STEPMESH_NATS_KEY_FILE=" + certs.ClientKeyFile,
		},
	})
	m.exercise()

	diagnosis, err := m.client.Diagnose(m.ctx)
	m.must(err)
	if strings.Contains(diagnosis.String(), password) {
		t.Errorf("the diagnosis shows a password: %v", diagnosis)
	}
	for _, s := range m.services() {
		if strings.Contains(s.log(t), password) {
			t.Errorf("the %s logged a password", s.name)
		}
	}
}
