package setting

// The settings of security.Config that errors name.
var (
	Token                = Name{InGo: "STEPMESH_TOKEN", Flag: "--token"}
	TokenFile            = Name{InGo: "STEPMESH_TOKEN_FILE", Flag: "--token-file"}
	TLSCAFile            = Name{InGo: "STEPMESH_TLS_CA_FILE", Flag: "--tls-ca-file"}
	TLSCertFile          = Name{InGo: "STEPMESH_TLS_CERT_FILE", Flag: "--tls-cert-file"}
	TLSKeyFile           = Name{InGo: "STEPMESH_TLS_KEY_FILE", Flag: "--tls-key-file"}
	AuthFile             = Name{InGo: "Security.AuthFile", Flag: "--auth-file"}
	AllowUnauthenticated = Name{InGo: "Security.AllowUnauthenticated", Flag: "--allow-unauthenticated"}
	RequireClientCert    = Name{InGo: "Security.RequireClientCert", Flag: "--require-client-cert"}
)
