package cli

import (
	"context"
	"net/http"
	"time"

	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/web/console"
	"github.com/stepmesh/stepmesh/internal/web/httpapi"
	"github.com/stepmesh/stepmesh/internal/web/webguard"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// lockCheckWithin bounds the read that says whether the port needs a token.
const lockCheckWithin = 2 * time.Second

// webFlags say which pages and host names may use a coordinator's HTTP port.
//
//nolint:lll // a struct tag cannot be broken
type webFlags struct {
	CORSOrigins []string `name:"cors-origins" placeholder:"ORIGIN" help:"Let pages from these origins call the HTTP port, such as http://localhost:5173. Default none."`
	HTTPHosts   []string `name:"http-hosts" placeholder:"NAME" help:"Without --auth-file, the HTTP port answers to IP addresses, localhost and these names; * is any."`
}

// mount adds a coordinator's routes to the HTTP port, and puts the whole port behind the flags.
// The routes call the coordinator's own gRPC API, each with its request's token.
//
// Once a project has auth, its end users reach the port. If there is no auth file, all else on it then
// needs operatorToken, and without one is closed.
func (f webFlags) mount(v *service, c *coordinator.Coordinator, operatorToken string) (disconnect func(), err error) {
	guard, err := webguard.New(webguard.Config{
		Origins: f.CORSOrigins,
		Hosts:   f.HTTPHosts,
		Tokens:  v.keys.Authenticates(),
		MaxBody: int64(c.Config().MaxBytes),
	})
	if err != nil {
		return nil, usagef("%v", err)
	}
	conn, err := v.keys.WithoutToken().Dial(c.LocalAddress())
	if err != nil {
		return nil, err
	}
	api := pb.NewCoordinatorServiceClient(budget.Counted(conn))
	anyGuarded := func() (bool, error) {
		ctx, cancel := context.WithTimeout(context.Background(), lockCheckWithin)
		defer cancel()
		return c.Hooks().AnyGuarded(ctx)
	}
	keys := v.keys.Locked(anyGuarded, operatorToken)
	// Metrics matter most when the store has never been reached, and no user's data is in memory then.
	v.port.keys = v.keys.Locked(func() (bool, error) {
		guarded, _ := anyGuarded()
		return guarded, nil
	}, operatorToken)
	v.port.routes.Handle("GET /pools/{namespace}/{pool}", keys.Guard(access.Count, poolCount(api, keys)))
	console.Mount(v.port.routes, api, keys, c.Hooks())
	policyFor := httpapi.Mount(v.port.routes, httpapi.Config{
		Coordinator:  api,
		Keys:         keys,
		Hooks:        c.Hooks(),
		Home:         console.Path,
		ReplayWindow: c.Config().ReplayWindow,
	})
	v.port.server.Handler = guard.Wrap(v.port.routes, policyFor)
	return func() { _ = conn.Close() }, nil
}

// poolCount is what an autoscaler reads. A pool that nothing knows of has no tasks.
func poolCount(api pb.CoordinatorServiceClient, keys *access.Keys) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request := &pb.ListWorkersRequest{Namespace: r.PathValue("namespace")}
		fleet, err := api.ListWorkers(keys.ForRequest(r.Context(), r), request)
		if err != nil {
			status := http.StatusServiceUnavailable
			if fault.Is(err, fault.InvalidArgument) {
				status = http.StatusBadRequest
			}
			http.Error(w, fault.Of(err).GetMessage(), status)
			return
		}
		var pool *pb.Pool
		for _, candidate := range fleet.GetPools() {
			if candidate.GetName() == r.PathValue("pool") {
				pool = candidate
			}
		}
		writeJSON(w, map[string]uint64{
			"tasks":   pool.GetWaitingTasks() + pool.GetRunningTasks(),
			"waiting": pool.GetWaitingTasks(),
			"running": pool.GetRunningTasks(),
			"workers": uint64(pool.GetWorkers()),
			"slots":   pool.GetSlots(),
		})
	}
}
