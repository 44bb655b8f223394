package access

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"

	"google.golang.org/grpc/metadata"

	"github.com/stepmesh/stepmesh/internal/access/authfile"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// SecureHTTP puts a listener behind TLS, if there is a certificate. It asks for none in return,
// since probes and browsers have none.
func (k *Keys) SecureHTTP(listener net.Listener) net.Listener {
	if k.config.TLSCertFile == "" {
		return listener
	}
	return tls.NewListener(listener, &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return &k.files.TLS().Certificates[0], nil
		},
	})
}

// Scheme is that of the HTTP port's URLs.
func (k *Keys) Scheme() string {
	if k.config.TLSCertFile != "" {
		return "https"
	}
	return "http"
}

// OperatorHeader holds a token whose bearer passes by a project's auth. A token in any other header
// does not, since a proxy may add one to the requests of end users.
const OperatorHeader = "X-Stepmesh-Token"

// TokenOf returns the token of a request. Authorization may hold an end user's credentials, so a
// token that is known wins over one that is not.
func (k *Keys) TokenOf(r *http.Request) string {
	if token := r.Header.Get(OperatorHeader); token != "" {
		return token
	}
	bearer := bearerToken(r.Header.Get("Authorization"))
	key := r.Header.Get("X-Api-Key")
	if !k.knows(bearer) && k.knows(key) {
		return key
	}
	return cmp.Or(bearer, key)
}

func (k *Keys) knows(token string) bool {
	_, known := k.Lookup(token)
	return known
}

// WithoutTokens returns a request's headers, less those that hold a token of the mesh.
func (k *Keys) WithoutTokens(header http.Header) http.Header {
	kept := header.Clone()
	kept.Del(OperatorHeader)
	for name, values := range kept {
		if slices.ContainsFunc(values, func(value string) bool { return k.knows(cmp.Or(bearerToken(value), value)) }) {
			delete(kept, name)
		}
	}
	return kept
}

// ForRequest makes calls on a connection without a token of its own carry the request's.
func (k *Keys) ForRequest(ctx context.Context, r *http.Request) context.Context {
	if token := k.TokenOf(r); authfile.Sendable(token) {
		return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	return ctx
}

// Guard lets through the requests that a rule allows. A route for one namespace names it {namespace}.
func (k *Keys) Guard(rule Rule, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		grant, err := k.Identify(k.TokenOf(r))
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
