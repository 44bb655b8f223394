package access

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
	"github.com/stepmesh/stepmesh/internal/process/setting"
)

// Role says what a token may do.
type Role string

// The roles.
const (
	Monitor Role = "monitor"
	Reader  Role = "reader"
	Client  Role = "client"
	Worker  Role = "worker"
	Admin   Role = "admin"
)

// Roles lists them all.
var Roles = []Role{Monitor, Reader, Client, Worker, Admin}

// AllNamespaces is the namespace of a token that holds in each, and for the mesh as a whole.
const AllNamespaces = "*"

// Grant is a token as a service knows it.
type Grant struct {
	Name      string    `json:"name" yaml:"name"`
	Role      Role      `json:"role" yaml:"role"`
	Namespace string    `json:"namespace" yaml:"namespace"`
	SHA256    string    `json:"sha256" yaml:"sha256"`
	Expires   time.Time `json:"expires,omitzero" yaml:"expires,omitempty"`
}

// AuthFile is the format of the file that lists a service's tokens.
type AuthFile struct {
	Tokens []Grant `json:"tokens" yaml:"tokens"`
}

var (
	namespaceForm = regexp.MustCompile(`^(\*|[a-z0-9-]{1,63})$`)
	hashForm      = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// Check returns what is wrong with a grant, and the key at fault.
func (g Grant) Check() (key string, err error) {
	switch {
	case g.Name == "":
		return "name", errors.New("a token needs a name")
	case !slices.Contains(Roles, g.Role):
		return "role", fmt.Errorf("the role must be one of %s", Roles)
	case !namespaceForm.MatchString(g.Namespace):
		return "namespace", errors.New(`the namespace must be "*", or up to 63 lower-case letters, digits and hyphens`)
	case !hashForm.MatchString(g.SHA256):
		return "sha256", errors.New("sha256 must be the token's hash, in 64 lower-case hex digits")
	}
	return "", nil
}

// NewToken returns a random token with its hash.
func NewToken() (token, sha string) {
	token = "smt_" + rand.Text() + rand.Text()
	return token, Hash(token)
}

// Hash is what an auth file keeps of a token. A fast one is enough, since tokens are random.
// It also keeps lookups from leaking one by timing.
func Hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// ReadAuthFile reads and checks a file.
func ReadAuthFile(path string) (AuthFile, error) {
	var content AuthFile
	file, err := yamlfile.Load(path, &content)
	if err != nil {
		return content, err
	}
	names, hashes := map[string]bool{}, map[string]bool{}
	for i, grant := range content.Tokens {
		if key, err := grant.Check(); err != nil {
			return content, file.Errorf(yamlfile.Path{"tokens", i, key}, "%v", err)
		}
		if names[grant.Name] || hashes[grant.SHA256] {
			return content, file.Errorf(yamlfile.Path{"tokens", i}, "an earlier token has the same name or hash")
		}
		names[grant.Name], hashes[grant.SHA256] = true, true
	}
	return content, nil
}

// tokenSet holds grants by hash.
type tokenSet map[string]Grant

func readTokenSet(path string) (tokenSet, error) {
	content, err := ReadAuthFile(path)
	if err != nil {
		return nil, setting.Errorf("%s: %w", authFile, err)
	}
	set := tokenSet{}
	for _, grant := range content.Tokens {
		set[grant.SHA256] = grant
	}
	return set, nil
}
