package agent_test

import (
	"os"
	"testing"

	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/nodeworker"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv("AGENT_TEST_JOURNAL"); dir != "" {
		nodeworker.Main(mortalAgent(dir))
		return
	}
	Main(m)
}
