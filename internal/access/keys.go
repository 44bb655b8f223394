// Package access applies a security.Config: it secures connections, and checks who may call what.
package access

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/stepmesh/stepmesh/internal/rpc"
	"github.com/stepmesh/stepmesh/security"
)

// Keys is a checked security.Config, with its files' latest contents.
type Keys struct {
	config security.Config
	// Each is nil unless it is configured.
	token    *watched[string]
	identity *watched[*tls.Config]
	accepted *watched[tokenSet]
}

// FromEnvironment fills in a client's or a worker's empty settings.
func FromEnvironment(c security.Config) (security.Config, error) {
	if c.Token+c.TokenFile == "" {
		c.Token, c.TokenFile = os.Getenv("STEPMESH_TOKEN"), os.Getenv("STEPMESH_TOKEN_FILE")
	}
	for name, field := range map[string]*string{"CA_FILE": &c.TLSCAFile, "CERT_FILE": &c.TLSCertFile, "KEY_FILE": &c.TLSKeyFile, "SERVER_NAME": &c.TLSServerName} {
		*field = cmp.Or(*field, os.Getenv("STEPMESH_TLS_"+name))
	}
	wanted, err := strconv.ParseBool(cmp.Or(os.Getenv("STEPMESH_TLS"), "false"))
	if c.TLS = c.TLS || wanted; err != nil {
		return c, errors.New("STEPMESH_TLS must be true or false")
	}
	return c, nil
}

// Load checks the settings, and reads their files. An error names the setting by its variable.
func Load(c security.Config, log *slog.Logger) (_ *Keys, err error) {
	k := &Keys{config: c}
	switch {
	case c.Token != "" && c.TokenFile != "":
		return nil, errors.New("set one of STEPMESH_TOKEN and STEPMESH_TOKEN_FILE, not both")
	case (c.TLSCertFile == "") != (c.TLSKeyFile == ""):
		return nil, errors.New("set both of STEPMESH_TLS_CERT_FILE and STEPMESH_TLS_KEY_FILE, or neither")
	case c.RequireClientCert && (c.TLSCAFile == "" || c.TLSCertFile == ""):
		return nil, errors.New("STEPMESH_REQUIRE_CLIENT_CERT needs STEPMESH_TLS_CA_FILE and STEPMESH_TLS_CERT_FILE")
	}
	if c.Token+c.TokenFile != "" {
		k.token, err = watch(log, k.readToken)
	}
	if err == nil && (c.TLS || c.TLSCAFile+c.TLSCertFile+c.TLSServerName != "") {
		k.identity, err = watch(log, k.readIdentity)
	}
	if err == nil && c.AuthFile != "" {
		k.accepted, err = watch(log, func() (tokenSet, error) { return readTokenSet(c.AuthFile) })
	}
	return k, err
}

var headerSafe = regexp.MustCompile(`^[!-~]+$`)

func (k *Keys) readToken() (string, error) {
	token, setting := k.config.Token, "STEPMESH_TOKEN"
	if k.config.TokenFile != "" {
		text, err := readText(k.config.TokenFile)
		if token, setting = string(text), "STEPMESH_TOKEN_FILE"; err != nil {
			return "", fmt.Errorf("%s: %w", setting, err)
		}
	}
	if token = strings.TrimSpace(token); !headerSafe.MatchString(token) {
		return "", fmt.Errorf("%s must hold one token, in ASCII and without spaces", setting)
	}
	return token, nil
}

func (k *Keys) readIdentity() (*tls.Config, error) {
	c, identity := k.config, &tls.Config{MinVersion: tls.VersionTLS12}
	if c.TLSCAFile != "" {
		text, err := readText(c.TLSCAFile)
		if err != nil {
			return nil, fmt.Errorf("STEPMESH_TLS_CA_FILE: %w", err)
		}
		if identity.RootCAs = x509.NewCertPool(); !identity.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("STEPMESH_TLS_CA_FILE: %s holds no certificate in PEM", c.TLSCAFile)
		}
	}
	if c.TLSCertFile != "" {
		own, err := readPair(c.TLSCertFile, c.TLSKeyFile)
		if err != nil {
			return nil, fmt.Errorf("STEPMESH_TLS_CERT_FILE and STEPMESH_TLS_KEY_FILE: %w", err)
		}
		if expiry := own.Leaf.NotAfter; time.Now().After(expiry) {
			return nil, fmt.Errorf("STEPMESH_TLS_CERT_FILE: %s expired at %s", c.TLSCertFile, expiry.Format(time.RFC3339))
		}
		identity.Certificates = []tls.Certificate{own}
	}
	if c.RequireClientCert {
		identity.ClientAuth, identity.ClientCAs = tls.RequireAndVerifyClientCert, identity.RootCAs
	}
	return identity, nil
}

func readPair(certFile, keyFile string) (tls.Certificate, error) {
	certificate, certErr := readText(certFile)
	key, keyErr := readText(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

func readText(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

// WithoutToken is for connections whose calls carry their callers' tokens. Nil Keys have no settings.
func (k *Keys) WithoutToken() *Keys {
	bare := *cmp.Or(k, &Keys{})
	bare.token = nil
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
	if name == "" && k.identity != nil && net.ParseIP(hostOf(address)) != nil {
		if name = hostOf(seed); seed == "" || rpc.InProcess(seed) {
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
	for _, own := range k.identity.get().Certificates {
		if slices.ContainsFunc(own.Leaf.IPAddresses, func(ip net.IP) bool { return !ip.IsLoopback() }) {
			break
		}
		if plain := slices.IndexFunc(own.Leaf.DNSNames, func(name string) bool { return !strings.HasPrefix(name, "*") }); plain >= 0 {
			return own.Leaf.DNSNames[plain]
		}
	}
	return ""
}

func (k *Keys) dialOptions(serverName string) (options []grpc.DialOption) {
	if k.identity != nil {
		options = append(options, grpc.WithTransportCredentials(rotating{insecure.NewCredentials(), k.identity, serverName}))
	}
	if k.token != nil {
		options = append(options, grpc.WithPerRPCCredentials(bearer{k.token}))
	}
	return options
}

type bearer struct{ token *watched[string] }

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + b.token.get()}, nil
}

// RequireTransportSecurity is false, since a service mesh may do the encrypting.
func (bearer) RequireTransportSecurity() bool { return false }

// rotating is TLS with the files as they are at each handshake. A connection within the process
// uses the embedded plain credentials.
type rotating struct {
	credentials.TransportCredentials
	identity   *watched[*tls.Config]
	serverName string
}

func (r rotating) over(conn net.Conn) credentials.TransportCredentials {
	if rpc.InProcessConn(conn) {
		return r.TransportCredentials
	}
	return credentials.NewTLS(r.identity.get())
}

func (r rotating) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return r.over(conn).ClientHandshake(ctx, cmp.Or(r.serverName, authority), conn)
}

func (r rotating) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return r.over(conn).ServerHandshake(conn)
}

func (rotating) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}

func (r rotating) Clone() credentials.TransportCredentials { return r }
