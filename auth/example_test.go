package auth_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/stepmesh/stepmesh/auth"
)

// These rules give each user their own threads, and forbid all else. A worker takes them in nodeworker.Config.Auth.
// They are plain functions, so a test can call them as the mesh would.
func ExampleRules() {
	sessions := map[string]string{"Bearer s3cret": "ada"}
	rules := &auth.Rules{
		Authenticate: func(_ context.Context, r *http.Request) (*auth.User, error) {
			name, known := sessions[r.Header.Get("Authorization")]
			if !known {
				return nil, auth.Deny(http.StatusUnauthorized, "Sign in first.")
			}
			return &auth.User{Identity: name}, nil
		},
		On: map[string]auth.Handler{
			"threads": func(_ context.Context, op *auth.Operation) (auth.Filter, error) {
				op.Metadata()["owner"] = op.User.Identity
				return auth.Filter{"owner": op.User.Identity}, nil
			},
			"*": auth.Forbid,
		},
	}

	ctx := context.Background()
	request := httptest.NewRequest(http.MethodPost, "/threads", nil)
	_, err := rules.Authenticate(ctx, request)
	if denial, ok := errors.AsType[*auth.Denial](err); ok {
		fmt.Println(denial.Status, denial.Message)
	}

	request.Header.Set("Authorization", "Bearer s3cret")
	user, err := rules.Authenticate(ctx, request)
	if err != nil {
		panic(err)
	}
	create := &auth.Operation{User: user, Resource: "threads", Action: "create", Value: map[string]any{}}
	filter, err := rules.On["threads"](ctx, create)
	if err != nil {
		panic(err)
	}
	fmt.Println(create.Value, filter)
	// Output:
	// 401 Sign in first.
	// map[metadata:map[owner:ada]] map[owner:ada]
}
