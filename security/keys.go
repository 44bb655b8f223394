package security

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/internal/access/authfile"
	"github.com/stepmesh/stepmesh/internal/process/setting"
)

// Keys is a checked [Config], with the latest contents of its files. Clients, workers and services
// that are given the same Keys share one reading of the files. The zero value has no token and no
// TLS, and accepts every call. Keys are safe for concurrent use.
type Keys struct {
	config Config
	// Each is nil unless it is configured.
	token    *watched[string]
	identity *watched[*tls.Config]
	accepted *watched[grantsByHash]
}

// Grant is what the AuthFile says of a token.
type Grant struct {
	Name string
	// Role is monitor, reader, client, worker or admin.
	Role string
	// Namespace is "*" for a token that holds in all of them.
	Namespace string
	// Expires is zero for a token that never does.
	Expires time.Time
}

type grantsByHash map[string]Grant

// Load checks the settings and reads their files. It takes nothing from the environment. If a file
// becomes unusable later, that is logged, and its last good contents stay in force. A nil log
// means slog.Default.
func Load(config Config, log *slog.Logger) (*Keys, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	log = cmp.Or(log, slog.Default())
	keys := &Keys{config: config}
	var err error
	if config.Token != "" || config.TokenFile != "" {
		keys.token, err = watch(log, config.readToken)
		if err != nil {
			return nil, err
		}
	}
	if config.TLS || config.TLSCAFile != "" || config.TLSCertFile != "" || config.TLSServerName != "" {
		keys.identity, err = watch(log, config.readIdentity)
		if err != nil {
			return nil, err
		}
	}
	if config.AuthFile != "" {
		keys.accepted, err = watch(log, config.readGrants)
		if err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// Config returns the settings that were loaded.
func (k *Keys) Config() Config { return k.config }

// Token returns the token to send now, or "" if there is none.
func (k *Keys) Token() string {
	if k.token == nil {
		return ""
	}
	return k.token.get()
}

// TLS returns the settings for a handshake that starts now, or nil if TLS is off.
func (k *Keys) TLS() *tls.Config {
	if k.identity == nil {
		return nil
	}
	return k.identity.get().Clone()
}

// Lookup finds a token in the AuthFile, even if it has expired.
func (k *Keys) Lookup(token string) (_ Grant, known bool) {
	if k.accepted == nil {
		return Grant{}, false
	}
	grant, known := k.accepted.get()[authfile.Hash(token)]
	return grant, known
}

func (c Config) check() error {
	switch {
	case c.Token != "" && c.TokenFile != "":
		return setting.Errorf("set one of %s and %s, not both", setting.Token, setting.TokenFile)
	case (c.TLSCertFile == "") != (c.TLSKeyFile == ""):
		return setting.Errorf("set both of %s and %s, or neither", setting.TLSCertFile, setting.TLSKeyFile)
	case c.RequireClientCert && (c.TLSCAFile == "" || c.TLSCertFile == ""):
		return setting.Errorf("%s needs %s and %s", setting.RequireClientCert, setting.TLSCAFile, setting.TLSCertFile)
	}
	return nil
}

func (c Config) readToken() (string, error) {
	token := c.Token
	source := setting.Token
	if c.TokenFile != "" {
		source = setting.TokenFile
		text, err := readText(c.TokenFile)
		if err != nil {
			return "", setting.Errorf("%s: %w", source, err)
		}
		token = string(text)
	}
	token = strings.TrimSpace(token)
	if !authfile.Sendable(token) {
		return "", setting.Errorf("%s must hold one token, in ASCII and without spaces", source)
	}
	return token, nil
}

func (c Config) readIdentity() (*tls.Config, error) {
	identity := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.TLSCAFile != "" {
		text, err := readText(c.TLSCAFile)
		if err != nil {
			return nil, setting.Errorf("%s: %w", setting.TLSCAFile, err)
		}
		identity.RootCAs = x509.NewCertPool()
		foundAny := identity.RootCAs.AppendCertsFromPEM(text)
		if !foundAny {
			return nil, setting.Errorf("%s: %s holds no certificate in PEM", setting.TLSCAFile, c.TLSCAFile)
		}
	}
	if c.TLSCertFile != "" {
		own, err := readPair(c.TLSCertFile, c.TLSKeyFile)
		if err != nil {
			return nil, setting.Errorf("%s and %s: %w", setting.TLSCertFile, setting.TLSKeyFile, err)
		}
		if time.Now().After(own.Leaf.NotAfter) {
			expiry := own.Leaf.NotAfter.Format(time.RFC3339)
			return nil, setting.Errorf("%s: %s expired at %s", setting.TLSCertFile, c.TLSCertFile, expiry)
		}
		identity.Certificates = []tls.Certificate{own}
	}
	if c.RequireClientCert {
		identity.ClientAuth = tls.RequireAndVerifyClientCert
		identity.ClientCAs = identity.RootCAs
	}
	return identity, nil
}

func (c Config) readGrants() (grantsByHash, error) {
	file, err := authfile.Read(c.AuthFile)
	if err != nil {
		return nil, setting.Errorf("%s: %w", setting.AuthFile, err)
	}
	grants := grantsByHash{}
	for _, e := range file.Tokens {
		grants[e.SHA256] = Grant{Name: e.Name, Role: e.Role, Namespace: e.Namespace, Expires: e.Expires}
	}
	return grants, nil
}

func readPair(certPath, keyPath string) (tls.Certificate, error) {
	certificate, err := readText(certPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readText(keyPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

// readText drops the byte order mark that Windows editors write.
func readText(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}
