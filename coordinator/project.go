package coordinator

import (
	"context"
	"net/http"
	"regexp"

	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/hooks/project"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/tickets"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Hooks calls the code that projects' workers offer outside any task, such as their auth. It is for
// a server that stands between end users and a coordinator in the same process, as the HTTP API
// does. It checks no tokens. Its calls work once the coordinator serves.
type Hooks struct {
	hub    *hooks.Hub
	memory *budget.Budget
	news   *tickets.News
}

// Hooks returns the hooks of the workers that are connected to this coordinator.
func (c *Coordinator) Hooks() Hooks { return Hooks{c.hooks, c.memory, &c.news} }

// AnyGuarded reports whether the project of any namespace has auth. While the store is away it
// repeats its last answer, so it fails only if it has never had one.
func (h Hooks) AnyGuarded(ctx context.Context) (bool, error) { return h.hub.Projects.AnyGuarded(ctx) }

// Project returns what a namespace's workers have declared. Use one Project for a whole request, so
// that all of the request goes by the same settings.
func (h Hooks) Project(ctx context.Context, namespace string) (Project, error) {
	settings, err := h.hub.Projects.Of(ctx, namespace)
	if err != nil {
		return Project{}, err
	}
	return Project{hub: h.hub, namespace: namespace, settings: settings}, nil
}

// CanDescribe reports whether a worker that describes a graph is connected.
func (h Hooks) CanDescribe(namespace, graph string) bool { return h.hub.CanDescribe(namespace, graph) }

// Describe asks one of a graph's workers about it.
func (h Hooks) Describe(ctx context.Context, namespace string, request *pb.Describe) (*pb.HookResult, error) {
	return h.hub.Describe(ctx, namespace, request)
}

// SetAPI says what serves the requests that a project's own code makes to the HTTP API. The worker
// vouches for the caller.
func (h Hooks) SetAPI(serve func(w http.ResponseWriter, r *http.Request, namespace string, caller *pb.Caller)) {
	h.hub.SetAPI(serve)
}

// WatchRuns returns a channel that yields after a run of a thread has begun or ended, or its state has been
// edited, on any coordinator. It may also yield when nothing has happened.
func (h Hooks) WatchRuns(namespace, threadID string) (changed <-chan struct{}, stop func()) {
	return h.news.Listen(topicOf(records.AddressOf(namespace, threadID)))
}

func topicOf(address records.Address) string { return address.Namespace + "." + address.Key }

// Project is one namespace's project as it was declared at one moment. Its calls go only to workers
// that have the code for that declaration.
type Project struct {
	hub       *hooks.Hub
	namespace string
	settings  *project.Settings
}

// Declared reports whether any worker has declared anything.
func (p Project) Declared() bool { return p.settings.Declared() }

// Settings returns the declaration, which must not be changed.
func (p Project) Settings() *pb.Project { return p.settings.Project }

// OriginPattern returns the compiled pattern of the project's CORS settings, or nil.
func (p Project) OriginPattern() *regexp.Regexp { return p.settings.OriginPattern }

// Authenticate says whose a request is. It fails for a stranger's.
func (p Project) Authenticate(ctx context.Context, request *pb.HttpRequest) (*pb.User, error) {
	return p.hub.Authenticate(ctx, p.namespace, p.settings, request)
}

// Authorize gives one decision for each operation, and the user if the request asks who that is. It
// fails for a stranger, or if any operation is forbidden.
func (p Project) Authorize(ctx context.Context, request *pb.Authorize) (*pb.Decisions, error) {
	return p.hub.Authorize(ctx, p.namespace, p.settings, request)
}

// Serve passes a request to the project's own routes, and each part of the response to write.
func (p Project) Serve(ctx context.Context, request *pb.HttpRequest, write func(*pb.HttpPart) error) error {
	return p.hub.Serve(ctx, p.namespace, p.settings, request, write)
}
