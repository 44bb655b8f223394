package webhooks

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var errFakeDial = errors.New("the fake dialler reaches nothing")

// fakeGuard resolves any name to some addresses, and only notes what it is asked to dial.
func fakeGuard(dialled *[]string, addresses ...string) *Guard {
	return &Guard{
		Allowed: []netip.Prefix{netip.MustParsePrefix("10.8.0.0/16")},
		Own:     []netip.Prefix{netip.MustParsePrefix("2a00:1:2:3::5/64")},
		Resolve: func(context.Context, string, string) (found []netip.Addr, _ error) {
			for _, address := range addresses {
				found = append(found, netip.MustParseAddr(address))
			}
			return found, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			*dialled = append(*dialled, address)
			return nil, errFakeDial
		},
	}
}

func TestPrivateAddressesAreNeverDialled(t *testing.T) {
	private := []string{
		"127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1", "100.64.0.1", "169.254.1.1", "224.0.0.1",
		"::1", "::", "fe80::1%eth0", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "2a00:1:2:3::9",
	}
	var dialled []string
	_, err := fakeGuard(&dialled, private...).dialContext(t.Context(), "tcp", "hooks.example:443")
	if !errors.Is(err, errPrivate) || len(dialled) > 0 {
		t.Errorf("got %v, and dialled %v", err, dialled)
	}

	mixed := append(slices.Clone(private), "10.8.1.1", "::ffff:11.0.0.1", "2a00:1:2:4::1")
	_, err = fakeGuard(&dialled, mixed...).dialContext(t.Context(), "tcp", "hooks.example:443")
	want := []string{"10.8.1.1:443", "11.0.0.1:443", "[2a00:1:2:4::1]:443"}
	if !errors.Is(err, errFakeDial) || !slices.Equal(dialled, want) {
		t.Errorf("got %v, and dialled %v", err, dialled)
	}
}

func TestWebhooksAreCheckedWhenTheyAreGiven(t *testing.T) {
	strict := &pb.WebhookSettings{
		RequireHttps: true, AllowedDomains: []string{"*.Corp.example", "one.example"}, AllowedPorts: []uint32{443},
		MaxUrlLength: 40, AllowPaths: true,
	}
	for _, c := range []struct {
		webhook  string
		settings *pb.WebhookSettings
		refusal  string
	}{
		{"http://hooks.example:8080/a?token=secret", nil, ""},
		{"http://10.8.0.7/", nil, ""},
		{"hooks.example/secret", nil, "must start with"},
		{"//hooks.example/secret", strict, "must start with"},
		{"file:///secret", nil, "must start with"},
		{"http://hooks.example/secret\r\nHost: other", nil, "no URL"},
		{"http://hooks.example:70000/secret", nil, "port"},
		{"http://LOCALHOST./secret", nil, "private"},
		{"http://user@[::ffff:127.0.0.1]/secret", nil, "private"},
		{"/secret", nil, "disable_loopback"},
		{"/done", strict, ""},
		{"https://a.b.corp.example/", strict, ""},
		{"https://ONE.example/", strict, ""},
		{"https://corp.example/secret", strict, "host"},
		{"https://evilcorp.example/secret", strict, "host"},
		{"https://one.example:8443/secret", strict, "port 8443"},
		{"http://one.example/secret", strict, "https"},
		{"https://one.example/" + strings.Repeat("secret", 5), strict, "40 bytes"},
		{"https://one.example/secret", &pb.WebhookSettings{Disabled: true}, "off"},
	} {
		err := fakeGuard(nil).Check(c.webhook, c.settings)
		if (err == nil) != (c.refusal == "") {
			t.Errorf("%q gave %v", c.webhook, err)
		} else if err != nil && (!strings.Contains(err.Error(), c.refusal) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%q gave %v, want %q and none of its path", c.webhook, err, c.refusal)
		}
	}
}
