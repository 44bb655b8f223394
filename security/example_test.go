package security_test

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/security"
)

// A client reaches a secured mesh with a token, and checks the coordinator's certificate against a private authority.
func ExampleConfig() {
	c, err := client.New(client.Config{
		Address:  "mesh.example:7420",
		Security: security.Config{TokenFile: "/run/secrets/token", TLSCAFile: "/run/secrets/ca.pem"},
	})
	if err != nil {
		panic(err)
	}
	defer c.Close()
}

// Load reads the files once, for all the clients and workers that are given the result as their Keys.
func ExampleLoad() {
	dir, err := os.MkdirTemp("", "keys")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	tokenFile := filepath.Join(dir, "token")
	err = os.WriteFile(tokenFile, []byte("an-example-token\n"), 0o600)
	if err != nil {
		panic(err)
	}

	keys, err := security.Load(security.Config{TokenFile: tokenFile}, nil)
	if err != nil {
		panic(err)
	}
	fmt.Println("token:", keys.Token())
	fmt.Println("TLS:", keys.TLS() != nil)
	// Output:
	// token: an-example-token
	// TLS: false
}
