package access

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/security"
)

// WithoutToken is for connections whose calls carry their callers' tokens. Nil Keys have no settings.
func (k *Keys) WithoutToken() *Keys {
	if k == nil {
		return &Keys{}
	}
	bare := *k
	bare.sendsToken = false
	return &bare
}

// Dial connects to one address, or to any of a comma-separated list.
func (k *Keys) Dial(addresses string) (*grpc.ClientConn, error) {
	return rpc.DialAny(addresses, k.DialOptions()...)
}

// DialOptions secure a connection.
func (k *Keys) DialOptions() []grpc.DialOption { return k.dialOptions(k.config.TLSServerName) }

// DialPeer connects to an address that a coordinator advertises. That is often a pod's IP address,
// which no certificate has. Then the certificate must have the name by which the mesh was found,
// in seed; or without one, the name in this service's own.
func (k *Keys) DialPeer(address, seed string) (*grpc.ClientConn, error) {
	name := k.config.TLSServerName
	if name == "" && k.usesTLS && net.ParseIP(hostOf(address)) != nil {
		name = hostOf(seed)
		if seed == "" || rpc.InProcess(seed) {
			name = k.ownName()
		} else if net.ParseIP(name) != nil {
			name = ""
		}
	}
	return rpc.Dial(address, k.dialOptions(name)...)
}

// hostOf takes the first of a list of gRPC targets, such as dns:///host:7420.
func hostOf(addresses string) string {
	first, _, _ := strings.Cut(addresses, ",")
	host, _, _ := net.SplitHostPort(strings.TrimSpace(first[strings.LastIndex(first, "/")+1:]))
	return host
}

// ownName is empty if the certificate is one host's own.
func (k *Keys) ownName() string {
	for _, own := range k.files.TLS().Certificates {
		if slices.ContainsFunc(own.Leaf.IPAddresses, func(ip net.IP) bool { return !ip.IsLoopback() }) {
			break
		}
		plain := slices.IndexFunc(own.Leaf.DNSNames, func(name string) bool { return !strings.HasPrefix(name, "*") })
		if plain >= 0 {
			return own.Leaf.DNSNames[plain]
		}
	}
	return ""
}

func (k *Keys) dialOptions(serverName string) (options []grpc.DialOption) {
	if k.usesTLS {
		options = append(options, grpc.WithTransportCredentials(k.transport(serverName)))
	}
	if k.sendsToken {
		options = append(options, grpc.WithPerRPCCredentials(bearer{&k.files}))
	}
	return options
}

type bearer struct{ keys *security.Keys }

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + b.keys.Token()}, nil
}

// RequireTransportSecurity is false, since a service mesh may do the encrypting.
func (bearer) RequireTransportSecurity() bool { return false }

// rotating is TLS with the files as they are at each handshake. A connection within the process
// uses the embedded plain credentials.
type rotating struct {
	credentials.TransportCredentials
	keys       *security.Keys
	serverName string
}

func (k *Keys) transport(serverName string) rotating {
	return rotating{TransportCredentials: insecure.NewCredentials(), keys: &k.files, serverName: serverName}
}

func (r rotating) over(conn net.Conn) credentials.TransportCredentials {
	if rpc.InProcessConn(conn) {
		return r.TransportCredentials
	}
	return credentials.NewTLS(r.keys.TLS())
}

func (r rotating) ClientHandshake(
	ctx context.Context, authority string, conn net.Conn,
) (net.Conn, credentials.AuthInfo, error) {
	return r.over(conn).ClientHandshake(ctx, cmp.Or(r.serverName, authority), conn)
}

func (r rotating) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return r.over(conn).ServerHandshake(conn)
}

func (rotating) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}

func (r rotating) Clone() credentials.TransportCredentials { return r }
