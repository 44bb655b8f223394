// Package security holds the settings for tokens and TLS, which clients, workers and services
// share. docs/security.md explains them.
package security

// Config is how a process proves who it is, and whom it lets in. In a client or a worker, a field
// that is left empty takes the environment variable named beside it. Files are read again as they
// change, so they can be rotated under a running process.
type Config struct {
	// Token (STEPMESH_TOKEN) is sent with each call. TokenFile (STEPMESH_TOKEN_FILE) holds one instead.
	Token, TokenFile string

	// TLS (STEPMESH_TLS) makes connections use TLS. Each of the files below implies it.
	TLS bool
	// TLSCAFile (STEPMESH_TLS_CA_FILE) holds the authorities to trust instead of the system's.
	TLSCAFile string
	// TLSCertFile and TLSKeyFile (STEPMESH_TLS_CERT_FILE, STEPMESH_TLS_KEY_FILE) hold the process's
	// own certificate. A service needs one to serve TLS.
	TLSCertFile, TLSKeyFile string
	// TLSServerName (STEPMESH_TLS_SERVER_NAME) is the name that servers' certificates must have,
	// if not that of the address.
	TLSServerName string

	// AuthFile lists the tokens that a service accepts. Without one it accepts every call, and
	// listens only on loopback.
	AuthFile string
	// AllowUnauthenticated lets a service without an AuthFile listen beyond loopback.
	AllowUnauthenticated bool
	// RequireClientCert makes a service's gRPC port demand a certificate from TLSCAFile's authorities.
	RequireClientCert bool
}
