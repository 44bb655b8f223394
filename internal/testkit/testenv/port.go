package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// Ports come from below the range that kernels give to outgoing connections, so that none of
// those takes a server's port while it restarts.
const (
	firstPort = 12000
	lastPort  = 32000
	portTries = 200
	loopback  = "127.0.0.1"
)

var handedOut sync.Map

// FreeAddress returns a loopback address that nothing listens on, and never the same one twice.
func FreeAddress() (string, error) {
	var err error
	for range portTries {
		address := net.JoinHostPort(loopback, strconv.Itoa(firstPort+rand.IntN(lastPort-firstPort)))
		if _, taken := handedOut.LoadOrStore(address, true); taken {
			continue
		}
		var listener net.Listener
		listener, err = net.Listen("tcp", address)
		if err == nil {
			return address, listener.Close()
		}
	}
	return "", fmt.Errorf("no free loopback port in %d tries: %w", portTries, err)
}

// portOf takes an address from FreeAddress.
func portOf(address string) string { return address[len(loopback)+1:] }
