package webhooks

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"code.dny.dev/ssrf"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	defaultURLLength = 4096
	maxURLLength     = 64 << 10
)

// errPrivate does not name the address, since a caller could otherwise map the network through its names.
var errPrivate = errors.New("its host is on a private network, or on the coordinator's own; " +
	"an operator can allow that network with --webhook-networks")

var public = ssrf.New()

// Guard keeps webhooks away from the networks that the mesh is in. A name may give another address each time that it
// is looked up, so what counts is the address that is dialled.
type Guard struct {
	// Allowed lists the networks that may be reached even so.
	Allowed []netip.Prefix
	// Own lists the coordinator's networks, which may have public addresses.
	Own     []netip.Prefix
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

// NewGuard returns one for this host.
func NewGuard(allowed []netip.Prefix) *Guard {
	g := &Guard{Allowed: allowed, Resolve: net.DefaultResolver.LookupNetIP, Dial: new(net.Dialer).DialContext}
	addresses, _ := net.InterfaceAddrs() // without them, private networks are still refused
	for _, address := range addresses {
		if network, err := netip.ParsePrefix(address.String()); err == nil {
			g.Own = append(g.Own, network)
		}
	}
	return g
}

func (g *Guard) allows(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	holds := func(network netip.Prefix) bool { return network.Contains(address) }
	return slices.ContainsFunc(g.Allowed, holds) ||
		public.SafeAddr(address) == nil && !slices.ContainsFunc(g.Own, holds)
}

// dialContext is an http.Transport's.
func (g *Guard) dialContext(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	addresses, err := g.Resolve(ctx, "ip", host)
	if err != nil {
		return nil, fmt.Errorf("the host %q cannot be found", host)
	}
	err = errPrivate
	for _, address := range addresses {
		if !g.allows(address) {
			continue
		}
		var conn net.Conn
		conn, err = g.Dial(ctx, network, net.JoinHostPort(address.Unmap().String(), port))
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// Check refuses a webhook that could never be called. Its errors do not repeat the URL, which may hold a secret.
func (g *Guard) Check(webhook string, settings *pb.WebhookSettings) error {
	if err := g.check(webhook, settings); err != nil {
		return fault.New(fault.InvalidArgument, "the webhook is refused: %v", err)
	}
	return nil
}

func (g *Guard) check(webhook string, settings *pb.WebhookSettings) error {
	longest := defaultURLLength
	if own := settings.GetMaxUrlLength(); own > 0 {
		longest = min(int(own), maxURLLength)
	}
	if settings.GetDisabled() {
		return errors.New("the project has turned webhooks off")
	}
	if len(webhook) > longest {
		return fmt.Errorf("it is longer than %d bytes", longest)
	}
	parsed, err := url.Parse(webhook)
	switch {
	case err != nil:
		return errors.New("it is no URL")
	case isPath(webhook) && settings.GetAllowPaths():
		return nil
	case isPath(webhook):
		return errors.New("it is a path, which needs `webhooks.url.disable_loopback` to be false in langgraph.json")
	case parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Hostname() == "":
		return errors.New("it must start with https:// or http://, and name a host")
	case parsed.Scheme != "https" && settings.GetRequireHttps():
		return errors.New("the project requires https")
	}
	if err := checkPort(parsed, settings.GetAllowedPorts()); err != nil {
		return err
	}
	return g.checkHost(strings.TrimSuffix(strings.ToLower(parsed.Hostname()), "."), settings.GetAllowedDomains())
}

// isPath reports whether a webhook is for one of the project's own routes.
func isPath(webhook string) bool {
	return strings.HasPrefix(webhook, "/") && !strings.HasPrefix(webhook, "//")
}

func checkPort(parsed *url.URL, allowed []uint32) error {
	text := parsed.Port()
	if text == "" {
		text = map[string]string{"http": "80", "https": "443"}[parsed.Scheme]
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return errors.New("its port is not between 1 and 65535")
	}
	if len(allowed) > 0 && !slices.Contains(allowed, uint32(port)) {
		return fmt.Errorf("the project does not allow the port %d", port)
	}
	return nil
}

func (g *Guard) checkHost(host string, allowed []string) error {
	matches := func(pattern string) bool {
		pattern = strings.ToLower(strings.TrimSpace(pattern))
		if domain, isWildcard := strings.CutPrefix(pattern, "*."); isWildcard {
			return strings.HasSuffix(host, "."+domain)
		}
		return host == pattern
	}
	if len(allowed) > 0 && !slices.ContainsFunc(allowed, matches) {
		return fmt.Errorf("the project does not allow the host %.300q", host)
	}
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		host = "127.0.0.1"
	}
	if address, err := netip.ParseAddr(host); err == nil && !g.allows(address) {
		return errPrivate
	}
	return nil
}
