// Package authfile is the format of the file that lists the tokens which a service accepts.
package authfile

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/internal/files/yamlfile"
)

// The roles, which say what a token may do.
const (
	Monitor = "monitor"
	Reader  = "reader"
	Client  = "client"
	Worker  = "worker"
	Admin   = "admin"
)

// Roles lists them all.
var Roles = []string{Monitor, Reader, Client, Worker, Admin}

// AllNamespaces is the namespace of a token that holds in each, and for the mesh as a whole.
const AllNamespaces = "*"

// Entry is one token. The file holds only its hash.
type Entry struct {
	Name      string    `json:"name" yaml:"name"`
	Role      string    `json:"role" yaml:"role"`
	Namespace string    `json:"namespace" yaml:"namespace"`
	SHA256    string    `json:"sha256" yaml:"sha256"`
	Expires   time.Time `json:"expires,omitzero" yaml:"expires,omitempty"`
}

// File is the whole file.
type File struct {
	Tokens []Entry `json:"tokens" yaml:"tokens"`
}

var (
	namespaceForm = regexp.MustCompile(`^(\*|[a-z0-9-]{1,63})$`)
	hashForm      = regexp.MustCompile(`^[0-9a-f]{64}$`)
	tokenForm     = regexp.MustCompile(`^[!-~]+$`)
)

// Sendable reports whether a token can travel in a header.
func Sendable(token string) bool { return tokenForm.MatchString(token) }

// Check returns what is wrong with an entry, and the key at fault.
func (e Entry) Check() (key string, err error) {
	switch {
	case e.Name == "":
		return "name", errors.New("a token needs a name")
	case !slices.Contains(Roles, e.Role):
		return "role", fmt.Errorf("the role must be one of %s", Roles)
	case !namespaceForm.MatchString(e.Namespace):
		return "namespace", errors.New(`the namespace must be "*", or up to 63 lower-case letters, digits and hyphens`)
	case !hashForm.MatchString(e.SHA256):
		return "sha256", errors.New("sha256 must be the token's hash, in 64 lower-case hex digits")
	}
	return "", nil
}

// NewToken returns a random token with its hash.
func NewToken() (token, sha string) {
	token = "smt_" + rand.Text() + rand.Text()
	return token, Hash(token)
}

// Hash is what the file keeps of a token. A fast one is enough, since tokens are random.
// It also keeps lookups from leaking one by timing.
func Hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// Read reads and checks a file.
func Read(path string) (File, error) {
	var content File
	file, err := yamlfile.Load(path, &content)
	if err != nil {
		return content, err
	}
	names := map[string]bool{}
	hashes := map[string]bool{}
	for i, entry := range content.Tokens {
		if key, err := entry.Check(); err != nil {
			return content, file.Errorf(yamlfile.Path{"tokens", i, key}, "%v", err)
		}
		if names[entry.Name] || hashes[entry.SHA256] {
			return content, file.Errorf(yamlfile.Path{"tokens", i}, "an earlier token has the same name or hash")
		}
		names[entry.Name] = true
		hashes[entry.SHA256] = true
	}
	return content, nil
}
