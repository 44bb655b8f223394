// Package auth lets a Go worker decide who may use the mesh's HTTP API, and for what. Put [Rules]
// in nodeworker.Config.Auth. They mean the same as those of LangGraph's `Auth`.
//
//	rules := &auth.Rules{
//		Authenticate: func(ctx context.Context, r *http.Request) (*auth.User, error) {
//			name, known := sessions[r.Header.Get("Authorization")]
//			if !known {
//				return nil, auth.Deny(http.StatusUnauthorized, "Sign in first.")
//			}
//			return &auth.User{Identity: name}, nil
//		},
//		On: map[string]auth.Handler{
//			"threads": func(ctx context.Context, op *auth.Operation) (auth.Filter, error) {
//				op.Metadata()["owner"] = op.User.Identity
//				return auth.Filter{"owner": op.User.Identity}, nil
//			},
//			"*": auth.Forbid,
//		},
//	}
package auth

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/stepmesh/stepmesh/internal/worker/taskctx"
)

// Rules guard a namespace. Once a worker with rules has connected, the namespace stays guarded until
// an operator turns that off. The functions are called concurrently.
type Rules struct {
	// Authenticate says whose a request is, and is required. The request has no body. Turn a stranger
	// away with [Deny]. Any other error fails the request with 500, and goes to the coordinator's log.
	Authenticate func(ctx context.Context, r *http.Request) (*User, error)
	// On has handlers by what they are for: an action such as "threads.create_run", a resource such
	// as "threads", or "*". Only the most specific one is called. With none, the operation is allowed.
	On map[string]Handler
}

// User is an end user.
type User struct {
	// Identity must not be empty.
	Identity    string
	Permissions []string
	// Details travel as JSON. They are stored with the user's runs, and no read returns them.
	Details map[string]any
}

// Handler allows an operation by returning no error. A filter limits it to the threads, assistants or crons
// whose metadata matches.
type Handler func(ctx context.Context, op *Operation) (Filter, error)

// Filter has, for each key of metadata, a value to equal, {"$eq": value} or {"$contains": items}.
// The keys "$or" and "$and" take a list of filters.
type Filter map[string]any

// Operation is something that a user asks to do.
type Operation struct {
	User *User
	// Resource is "threads", "assistants", "crons" or "store".
	Resource string
	// Action is "create", "read", "update", "delete" or "search", and for threads also "create_run".
	// For the store it is "put", "get", "search", "delete" or "list_namespaces".
	Action string
	// Value describes the request, with numbers as [json.Number]. A handler may change the metadata
	// that is written, a run's "kwargs", and the store's "namespace".
	Value map[string]any
}

// Metadata returns the metadata in Value, which it adds if there is none.
func (op *Operation) Metadata() map[string]any {
	metadata, found := op.Value["metadata"].(map[string]any)
	if !found {
		metadata = map[string]any{}
		op.Value["metadata"] = metadata
	}
	return metadata
}

// Denial is an error that turns a user away. The user sees all of it.
type Denial struct {
	// Status is from 400 to 599.
	Status  int
	Message string
	Header  http.Header
}

func (d *Denial) Error() string { return d.Message }

// Deny returns a [Denial].
func Deny(status int, message string) error { return &Denial{Status: status, Message: message} }

// Forbid is a [Handler] that allows nothing.
func Forbid(context.Context, *Operation) (Filter, error) {
	return nil, Deny(http.StatusForbidden, "Forbidden")
}

// UserOf returns the user for whom a node is running. That is nil outside a node, and in a run
// that an operator started.
func UserOf(ctx context.Context) *User {
	wire := taskctx.UserOf(ctx)
	if wire == nil {
		return nil
	}
	user := &User{Identity: wire.GetIdentity(), Permissions: wire.GetPermissions()}
	_ = json.Unmarshal(wire.GetDetails(), &user.Details) // a user without details has no JSON
	return user
}
