package access

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"

	"google.golang.org/grpc/metadata"

	"github.com/stepmesh/stepmesh/internal/fault"
)

// SecureHTTP puts a listener behind TLS, if there is a certificate. It asks for none in return,
// since probes and browsers have none.
func (k *Keys) SecureHTTP(listener net.Listener) net.Listener {
	if k.config.TLSCertFile == "" {
		return listener
	}
	return tls.NewListener(listener, &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &k.identity.get().Certificates[0], nil },
	})
}

// Scheme is that of the HTTP port's URLs.
func (k *Keys) Scheme() string {
	if k.config.TLSCertFile != "" {
		return "https"
	}
	return "http"
}

// TokenOf returns a request's bearer token, or the key that LangGraph's clients send.
func TokenOf(r *http.Request) string {
	return cmp.Or(bearerToken(r.Header.Get("Authorization")), r.Header.Get("X-Api-Key"))
}

// ForRequest makes calls on a connection without a token of its own carry the request's.
func ForRequest(ctx context.Context, r *http.Request) context.Context {
	if token := TokenOf(r); headerSafe.MatchString(token) {
		return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	return ctx
}

// Guard lets through the requests that a rule allows. A route for one namespace names it {namespace}.
func (k *Keys) Guard(rule Rule, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		grant, err := k.Identify(TokenOf(r))
		if err == nil {
			err = grant.Allows(rule, r.PathValue("namespace"))
		}
		switch {
		case err == nil:
			next.ServeHTTP(w, r)
		case fault.Is(err, fault.Unauthenticated):
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, err.Error(), http.StatusUnauthorized)
		default:
			http.Error(w, err.Error(), http.StatusForbidden)
		}
	})
}
