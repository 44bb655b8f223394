package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestTheCheckedWorkerDoesNotInheritTLS(t *testing.T) {
	t.Setenv("STEPMESH_TLS", "true")
	t.Setenv("STEPMESH_TLS_CA_FILE", "ca.pem")
	file := filepath.Join(t.TempDir(), "settings")
	command := &checkWorkerCommand{
		Command: []string{"sh", "-c", `env | grep ^STEPMESH_ > "$0"`, file},
		Listen:  "127.0.0.1:0",
		Timeout: time.Minute,
	}
	quiet := &session{out: &screen{w: io.Discard}, notes: &screen{w: io.Discard}}
	if err := command.Run(t.Context(), quiet); err == nil || !strings.Contains(err.Error(), "the worker ended") {
		t.Fatalf("the check gave %v", err)
	}
	settings, err := os.ReadFile(file)
	got := string(settings)
	if err != nil || strings.Contains(got, "STEPMESH_TLS") || !strings.Contains(got, "STEPMESH_GATEWAY=127.0.0.1:") {
		t.Errorf("the worker had the settings %q, %v", got, err)
	}
}
