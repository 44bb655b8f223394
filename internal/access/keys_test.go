package access

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/security"
)

// selfSigned writes its files as a Windows editor saves them.
func selfSigned(t *testing.T, template *x509.Certificate) security.Config {
	t.Helper()
	public, private, keyErr := ed25519.GenerateKey(nil)
	certificate, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, encodeErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(keyErr, certErr, encodeErr); err != nil {
		t.Fatal(err)
	}
	write := func(kind string, content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		text := string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}))
		if err := os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	return security.Config{
		TLSCAFile:   write("CERTIFICATE", certificate),
		TLSCertFile: write("CERTIFICATE", certificate),
		TLSKeyFile:  write("PRIVATE KEY", key),
	}
}

func TestAPeerIsReachedAtAnAddressThatItsCertificateLacks(t *testing.T) {
	config := selfSigned(t, &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour),
		DNSNames: []string{"*.mesh", "coordinator"},
	})
	config.RequireClientCert = true
	keys, loadErr := Load(config, slog.Default())
	listener, listenErr := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err := errors.Join(loadErr, listenErr); err != nil {
		t.Fatal(err)
	}
	server := keys.NewServer(rpc.BatchBytes)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	for seed, trusted := range map[string]bool{
		"": true, "coordinator:7420": true, "dns:///a.mesh:7420": true, "a.mesh:7420, b.mesh:7420": true,
		"other:7420": false, "127.0.0.1:7420": false,
	} {
		conn, err := keys.DialPeer(listener.Addr().String(), seed)
		if err != nil {
			t.Fatal(err)
		}
		_, err = healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
		if (err == nil) != trusted {
			t.Errorf("for a mesh that was found as %q: %v", seed, err)
		}
		conn.Close()
	}
}

func TestAnExpiredCertificateIsABadSetting(t *testing.T) {
	_, err := Load(selfSigned(t, &x509.Certificate{NotAfter: time.Now().Add(-time.Hour)}), slog.Default())
	if err == nil || !strings.HasPrefix(err.Error(), "STEPMESH_TLS_CERT_FILE: ") ||
		!strings.Contains(err.Error(), "expired at") {
		t.Errorf("got %v", err)
	}
}

func TestLoadedKeysAreUsedWithoutReadingTheirFilesAgain(t *testing.T) {
	config := selfSigned(t, &x509.Certificate{NotAfter: time.Now().Add(time.Hour)})
	loaded, loadErr := security.Load(config, nil)
	removeErr := os.Remove(config.TLSKeyFile)
	if err := errors.Join(loadErr, removeErr); err != nil {
		t.Fatal(err)
	}
	shared, err := UseOrLoad(loaded, security.Config{}, slog.Default())
	if err != nil || *shared.Loaded() != *loaded {
		t.Errorf("the files were read again: %v", err)
	}
	if _, err := UseOrLoad(nil, config, slog.Default()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("settings that were not loaded got the old keys: %v", err)
	}
	if _, err := UseOrLoad(loaded, config, slog.Default()); err == nil || !strings.Contains(err.Error(), "not both") {
		t.Errorf("with both settings and keys: %v", err)
	}
}
