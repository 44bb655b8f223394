// Package access applies a security.Config: it secures connections, and checks who may call what.
package access

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/internal/process/setting"
	"github.com/stepmesh/stepmesh/internal/seam"
	"github.com/stepmesh/stepmesh/security"
)

// Keys is a checked security.Config, with its files' latest contents.
type Keys struct {
	config security.Config
	// Each is nil unless it is configured.
	token    *watched[string]
	identity *watched[*tls.Config]
	accepted *watched[tokenSet]
	lock     *lock
}

var (
	tokenSetting    = setting.Name{InGo: "STEPMESH_TOKEN", Flag: "--token"}
	tokenFile       = setting.Name{InGo: "STEPMESH_TOKEN_FILE", Flag: "--token-file"}
	caFile          = setting.Name{InGo: "STEPMESH_TLS_CA_FILE", Flag: "--tls-ca-file"}
	certFile        = setting.Name{InGo: "STEPMESH_TLS_CERT_FILE", Flag: "--tls-cert-file"}
	keyFile         = setting.Name{InGo: "STEPMESH_TLS_KEY_FILE", Flag: "--tls-key-file"}
	authFile        = setting.Name{InGo: "Security.AuthFile", Flag: "--auth-file"}
	unauthenticated = setting.Name{InGo: "Security.AllowUnauthenticated", Flag: "--allow-unauthenticated"}
	clientCert      = setting.Name{InGo: "Security.RequireClientCert", Flag: "--require-client-cert"}
)

// Config returns the settings, marked as final: unless they are changed, Load returns these very
// Keys for them, and FromEnvironment adds nothing.
func (k *Keys) Config() security.Config {
	c := k.config
	*seam.Of(&c) = k
	return c
}

// marked returns the Keys whose Config is c, or nil.
func marked(c security.Config) *Keys {
	if k, ok := (*seam.Of(&c)).(*Keys); ok && k.Config() == c {
		return k
	}
	return nil
}

// FromEnvironment fills in a client's or a worker's empty settings.
func FromEnvironment(c security.Config) (security.Config, error) {
	if marked(c) != nil {
		return c, nil
	}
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

// Load checks the settings, and reads their files.
func Load(c security.Config, log *slog.Logger) (_ *Keys, err error) {
	if k := marked(c); k != nil {
		return k, nil
	}
	k := &Keys{config: c}
	switch {
	case c.Token != "" && c.TokenFile != "":
		return nil, setting.Errorf("set one of %s and %s, not both", tokenSetting, tokenFile)
	case (c.TLSCertFile == "") != (c.TLSKeyFile == ""):
		return nil, setting.Errorf("set both of %s and %s, or neither", certFile, keyFile)
	case c.RequireClientCert && (c.TLSCAFile == "" || c.TLSCertFile == ""):
		return nil, setting.Errorf("%s needs %s and %s", clientCert, caFile, certFile)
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
	token, source := k.config.Token, tokenSetting
	if k.config.TokenFile != "" {
		text, err := readText(k.config.TokenFile)
		if token, source = string(text), tokenFile; err != nil {
			return "", setting.Errorf("%s: %w", source, err)
		}
	}
	if token = strings.TrimSpace(token); !headerSafe.MatchString(token) {
		return "", setting.Errorf("%s must hold one token, in ASCII and without spaces", source)
	}
	return token, nil
}

func (k *Keys) readIdentity() (*tls.Config, error) {
	c, identity := k.config, &tls.Config{MinVersion: tls.VersionTLS12}
	if c.TLSCAFile != "" {
		text, err := readText(c.TLSCAFile)
		if err != nil {
			return nil, setting.Errorf("%s: %w", caFile, err)
		}
		if identity.RootCAs = x509.NewCertPool(); !identity.RootCAs.AppendCertsFromPEM(text) {
			return nil, setting.Errorf("%s: %s holds no certificate in PEM", caFile, c.TLSCAFile)
		}
	}
	if c.TLSCertFile != "" {
		own, err := readPair(c.TLSCertFile, c.TLSKeyFile)
		if err != nil {
			return nil, setting.Errorf("%s and %s: %w", certFile, keyFile, err)
		}
		if expiry := own.Leaf.NotAfter; time.Now().After(expiry) {
			return nil, setting.Errorf("%s: %s expired at %s", certFile, c.TLSCertFile, expiry.Format(time.RFC3339))
		}
		identity.Certificates = []tls.Certificate{own}
	}
	if c.RequireClientCert {
		identity.ClientAuth, identity.ClientCAs = tls.RequireAndVerifyClientCert, identity.RootCAs
	}
	return identity, nil
}

func readPair(certPath, keyPath string) (tls.Certificate, error) {
	certificate, certErr := readText(certPath)
	key, keyErr := readText(keyPath)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

func readText(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}
