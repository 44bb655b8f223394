// Package access applies security.Keys: it secures connections, and checks who may call what.
package access

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"strconv"

	"github.com/stepmesh/stepmesh/security"
)

// Keys puts a process's token, certificates and auth file to use. The zero value has none of them.
type Keys struct {
	files      security.Keys
	config     security.Config
	sendsToken bool
	usesTLS    bool
	// lock is nil unless these Keys come from Locked.
	lock *lock
}

// Use applies keys that have been loaded.
func Use(loaded *security.Keys) *Keys {
	return &Keys{
		files:      *loaded,
		config:     loaded.Config(),
		sendsToken: loaded.Token() != "",
		usesTLS:    loaded.TLS() != nil,
	}
}

// Load checks the settings, reads their files, and applies them.
func Load(config security.Config, log *slog.Logger) (*Keys, error) {
	loaded, err := security.Load(config, log)
	if err != nil {
		return nil, err
	}
	return Use(loaded), nil
}

// UseOrLoad takes the Keys and Security fields of a public Config, of which at most one may be set.
func UseOrLoad(loaded *security.Keys, config security.Config, log *slog.Logger) (*Keys, error) {
	if loaded == nil {
		return Load(config, log)
	}
	if config != (security.Config{}) {
		return nil, errors.New("set one of Security and Keys, not both")
	}
	return Use(loaded), nil
}

// Loaded returns the keys as a public Config takes them.
func (k *Keys) Loaded() *security.Keys { return &k.files }

func (k *Keys) hasAuthFile() bool { return k.config.AuthFile != "" }

// FromEnvironment fills in a client's or a worker's empty settings.
func FromEnvironment(c security.Config) (security.Config, error) {
	if c.Token == "" && c.TokenFile == "" {
		c.Token = os.Getenv("STEPMESH_TOKEN")
		c.TokenFile = os.Getenv("STEPMESH_TOKEN_FILE")
	}
	c.TLSCAFile = cmp.Or(c.TLSCAFile, os.Getenv("STEPMESH_TLS_CA_FILE"))
	c.TLSCertFile = cmp.Or(c.TLSCertFile, os.Getenv("STEPMESH_TLS_CERT_FILE"))
	c.TLSKeyFile = cmp.Or(c.TLSKeyFile, os.Getenv("STEPMESH_TLS_KEY_FILE"))
	c.TLSServerName = cmp.Or(c.TLSServerName, os.Getenv("STEPMESH_TLS_SERVER_NAME"))
	wanted, err := strconv.ParseBool(cmp.Or(os.Getenv("STEPMESH_TLS"), "false"))
	if err != nil {
		return c, errors.New("STEPMESH_TLS must be true or false")
	}
	c.TLS = c.TLS || wanted
	return c, nil
}
