package access

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"strings"

	"google.golang.org/grpc/metadata"

	"github.com/stepmesh/stepmesh/internal/access/authfile"
)

const lockedOut = "a project on this mesh has auth, so this needs an operator's token: " +
	"the one that `stepmesh dev` prints, or one from --auth-file"

// lock makes an HTTP port that has no auth file ask for a token all the same.
type lock struct {
	isClosed func() (bool, error)
	// operator is the hash of the only token that opens it. If it is empty, none does.
	operator string
}

func (k *Keys) needsToken() (bool, error) {
	if k.hasAuthFile() || k.lock == nil {
		return k.hasAuthFile(), nil
	}
	return k.lock.isClosed()
}

// Locked returns Keys that, even without an auth file, need a token whenever closed says so. End
// users then reach the port, and must not be taken for its operator. The token may be empty.
func (k *Keys) Locked(closed func() (bool, error), operatorToken string) *Keys {
	locked := *k
	locked.lock = &lock{isClosed: closed}
	if operatorToken != "" {
		locked.lock.operator = authfile.Hash(operatorToken)
	}
	return &locked
}

// ownSecret starts the tokens that this process gives to itself. They never leave it.
var ownSecret = rand.Text()

// AsClientOf makes calls on a connection within the process those of a client in one namespace. It
// is for callers who have no token, and whom something else has let in.
func AsClientOf(ctx context.Context, namespace string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+ownSecret+"/"+namespace)
}

// Lookup returns the grant of a token that was issued, even if it has expired.
func (k *Keys) Lookup(token string) (_ Grant, known bool) {
	secret, namespace, _ := strings.Cut(token, "/")
	switch {
	case token == "":
		return Grant{}, false
	case subtle.ConstantTimeCompare([]byte(secret), []byte(ownSecret)) == 1:
		return Grant{Role: authfile.Client, Namespace: namespace}, true
	case k.hasAuthFile():
		grant, known := k.files.Lookup(token)
		return Grant(grant), known
	case k.lock != nil && k.lock.operator == authfile.Hash(token):
		return Grant{Role: authfile.Admin, Namespace: authfile.AllNamespaces}, true
	}
	return Grant{}, false
}
