package system

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

func TestMeshNeedsNoKeysAndStaysOnLoopback(t *testing.T) {
	t.Parallel()
	m := newMesh(t, layout{emptyEnvironment: true, redisURL: testenv.Redis(t).URL, natsURL: testenv.NATS(t).URL})
	m.launch()
	dev := m.serve("dev", []string{"--data", t.TempDir(), "--http", testenv.Address(t)})
	watched := append(m.services(), dev)

	sockets := map[socket]bool{}
	watching, stop := context.WithCancel(m.ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	watcher.Go(func() {
		for more := true; more; {
			more = rpc.Sleep(watching, 50*time.Millisecond)
			for _, s := range watched {
				for _, found := range socketsOf(t, s) {
					sockets[found] = true
				}
			}
		}
	})
	m.awaitReady(watched...)
	m.exercise()
	stop()
	watcher.Wait()

	seen := map[*service]bool{}
	for found := range sockets {
		seen[found.holder] = true
		// UDP on loopback would be a name lookup through a local resolver.
		if strings.HasPrefix(found.table, "udp") || !found.local.IsLoopback() ||
			!found.remote.IsLoopback() && !found.remote.IsUnspecified() {
			t.Errorf("the %s has a %s socket from %v to %v", found.holder.name, found.table, found.local, found.remote)
		}
	}
	if len(seen) != len(watched) {
		t.Errorf("sockets were found for only %d of %d processes", len(seen), len(watched))
	}
}

type socket struct {
	holder        *service
	table         string
	local, remote netip.Addr
}

// socketsOf lists a process's internet sockets.
func socketsOf(t *testing.T, s *service) (sockets []socket) {
	pid := s.PID()
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	if err != nil {
		t.Error(err)
	}
	held := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // it may have been closed since
		held[target] = true
	}
	for _, table := range []string{"tcp", "tcp6", "udp", "udp6"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, table)) // a kernel without IPv6 lacks two
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); len(fields) > 9 && held["socket:["+fields[9]+"]"] {
				sockets = append(sockets, socket{s, table, procAddress(fields[1]), procAddress(fields[2])})
			}
		}
	}
	return sockets
}

// procAddress reads hex words in the host's byte order, followed by a port. Anything else gives
// an address that is not loopback.
func procAddress(field string) netip.Addr {
	words, _, _ := strings.Cut(field, ":")
	raw, _ := hex.DecodeString(words)
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	address, _ := netip.AddrFromSlice(raw)
	return address.Unmap()
}
