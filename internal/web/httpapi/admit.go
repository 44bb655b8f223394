package httpapi

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/access/authfile"
	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/web/webguard"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// strangersBytes is the largest body that is read before its sender is known.
const strangersBytes = 64 << 10

// visit is where a request goes, and for whom.
type visit struct {
	namespace string
	project   coordinator.Project
	// relayed is set for a request that came through a worker, which vouches for its caller.
	relayed *pb.Caller
}

type visitKey struct{}

func withVisit(r *http.Request, v *visit) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), visitKey{}, v))
}

// visitOf finds the namespace of a request to the port.
func (s *server) visitOf(r *http.Request) (*visit, error) {
	named := r.Header.Get(namespaceHeader)
	if grant, _ := s.Keys.Lookup(s.Keys.TokenOf(r)); named == "" && grant.Namespace != authfile.AllNamespaces {
		named = grant.Namespace
	}
	namespace, err := records.Namespace(named)
	if err != nil {
		return nil, err
	}
	settings, err := s.Hooks.Project(r.Context(), namespace)
	return &visit{namespace: namespace, project: settings}, err
}

// checkToken applies the mesh's tokens to a request to the port, and says who is calling as far as
// they can tell. Where the project has auth, an end user needs no token; but one that is sent must
// allow the request, and only one in the operator's header passes by the project's auth.
func (s *server) checkToken(r *http.Request, v *visit, rule *access.Rule) (*pb.Caller, error) {
	foreign := webguard.CheckChange(r)
	if foreign != nil && changesThings(rule) {
		return nil, &refusal{http.StatusForbidden, foreign.Error()}
	}
	caller := &pb.Caller{ReadOnly: foreign != nil}
	caller.Operator = !v.project.Settings().GetAuth() || r.Header.Get(access.OperatorHeader) != ""
	token := s.Keys.TokenOf(r)
	_, known := s.Keys.Lookup(token)
	if v.project.Settings().GetAuth() && !known {
		if caller.GetOperator() {
			return nil, fault.New(fault.Unauthenticated, "the token in %s is not known", access.OperatorHeader)
		}
		return caller, nil
	}
	grant, err := s.Keys.Identify(token)
	if err != nil {
		return nil, err
	}
	caller.ReadOnly = caller.GetReadOnly() || !grant.MayWrite()
	return caller, grant.Allows(*rule, v.namespace)
}

func changesThings(rule *access.Rule) bool { return rule == &access.Write || rule == &access.Manage }

// admit lets a request in, and gives it the context for its calls to the coordinator.
func (c *call) admit(route route) (err error) {
	c.caller = c.relayed
	c.ctx = access.AsClientOf(c.r.Context(), c.namespace)
	if c.isDisabled(route) {
		return &refusal{http.StatusNotFound, "the project has turned this route off"}
	}
	if c.relayed == nil {
		c.caller, err = c.checkToken(c.r, c.visit, route.rule)
		if err != nil {
			return err
		}
		if _, hasToken := c.Keys.Lookup(c.Keys.TokenOf(c.r)); hasToken {
			c.ctx = c.Keys.ForRequest(c.r.Context(), c.r) // so that a stream ends if the token is revoked
		}
	}
	if changesThings(route.rule) {
		err = c.checkMayWrite()
	}
	if err != nil || c.caller.GetOperator() || groupOf(route) == "meta" {
		return err
	}
	c.guarded = true
	c.user = c.caller.GetUser()
	if c.user == nil {
		c.credentials = hooks.RequestOf(c.r, c.Keys.WithoutTokens(c.r.Header))
	}
	// Otherwise the permit authenticates and authorises in one call, after the body has been read.
	if c.r.ContentLength < 0 || c.r.ContentLength > strangersBytes {
		return c.authenticate()
	}
	return nil
}

func (c *call) checkMayWrite() error {
	if foreign := webguard.CheckChange(c.r); foreign != nil {
		return &refusal{http.StatusForbidden, foreign.Error()}
	}
	if c.caller.GetReadOnly() {
		return &refusal{
			http.StatusForbidden,
			"this request may only read; a change needs a token whose role is client or admin",
		}
	}
	return nil
}

// authenticate does nothing if the project has been asked who the user is, or need not be.
func (c *call) authenticate() (err error) {
	if request := c.credentials; request != nil {
		c.credentials = nil
		c.user, err = c.project.Authenticate(c.ctx, request)
	}
	return err
}

func (c *call) isDisabled(route route) bool {
	disabled := c.project.Settings().GetWeb().GetDisabled()
	group := groupOf(route)
	startsRuns := group == "mcp" || group == "a2a"
	return slices.Contains(disabled, group) || startsRuns && slices.Contains(disabled, "runs")
}

// groupOf names the switch that turns a route off.
func groupOf(route route) string {
	_, path, _ := strings.Cut(route.pattern, " ")
	segments := strings.Split(path, "/")[1:]
	switch {
	case path == "/info" || path == "/openapi.json" || path == "/docs":
		return "meta"
	case segments[0] == ".well-known":
		return "a2a"
	case slices.Contains(segments, "runs"), slices.Contains(segments, "commands"), slices.Contains(segments, "stream"):
		return "runs"
	case path == "/events":
		return "threads"
	}
	return segments[0]
}
