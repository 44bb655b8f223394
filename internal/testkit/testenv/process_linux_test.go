package testenv_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

func TestChildDiesWithItsParent(t *testing.T) {
	const dirVariable, marker = "TESTENV_PARENT_DIR", "child listens on "
	if dir := os.Getenv(dirVariable); dir != "" {
		server, err := testenv.StartRedis(dir)
		if err != nil {
			t.Fatal(err)
		}
		defer server.Kill()
		fmt.Println(marker + server.Address)
		time.Sleep(time.Minute)
		t.Fatal("the parent was not killed")
	}

	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	parent := testenv.Run(t, testenv.Command{
		Path:      self,
		Args:      []string{"-test.run=^" + t.Name() + "$"},
		Env:       []string{dirVariable + "=" + t.TempDir()},
		ReadyText: marker,
	})
	_, address, _ := strings.Cut(parent.LogTail(), marker)
	listening := func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}
	if !listening() {
		t.Fatalf("nothing listens on %q", address)
	}
	parent.Kill()
	testenv.Eventually(t, func(context.Context) error {
		if listening() {
			return errors.New("the child is still listening")
		}
		return nil
	})
}
