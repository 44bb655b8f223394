package cli

import (
	"cmp"
	"net/http"

	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/console"
	"github.com/stepmesh/stepmesh/internal/fault"
	"github.com/stepmesh/stepmesh/internal/httpapi"
	"github.com/stepmesh/stepmesh/internal/seam"
	"github.com/stepmesh/stepmesh/internal/webguard"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// webFlags say which pages and host names may use a coordinator's HTTP port.
type webFlags struct {
	CORSOrigins []string `name:"cors-origins" placeholder:"ORIGIN" help:"Let pages from these origins call the HTTP port, such as http://localhost:5173. Default none."`
	HTTPHosts   []string `name:"http-hosts" placeholder:"NAME" help:"Without --auth-file, the HTTP port answers to IP addresses, localhost and these names; * is any."`
}

// mount adds a coordinator's routes to the HTTP port, and puts the whole port behind the flags.
// The routes call the coordinator's own gRPC API, each with its request's token.
func (f webFlags) mount(v *service, c *coordinator.Coordinator, config coordinator.Config) (disconnect func(), err error) {
	guard, err := webguard.New(webguard.Config{
		Origins: f.CORSOrigins, Hosts: f.HTTPHosts, Tokens: v.keys.Authenticates(), MaxBody: int64(cmp.Or(config.MaxBytes, 32<<20)),
	})
	if err != nil {
		return nil, usagef("%v", err)
	}
	v.port.server.Handler = guard.Wrap(v.port.routes)
	conn, err := v.keys.WithoutToken().Dial(seam.Of(c).LocalAddress)
	if err != nil {
		return nil, err
	}
	api := pb.NewCoordinatorServiceClient(conn)
	v.port.routes.Handle("GET /pools/{namespace}/{pool}", v.keys.Guard(access.Count, poolCount(api, v.keys)))
	httpapi.Mount(v.port.routes, httpapi.Config{Coordinator: api, Keys: v.keys, ReplayWindow: config.ReplayWindow})
	console.Mount(v.port.routes, api, v.keys)
	return func() { _ = conn.Close() }, nil
}

// poolCount is what an autoscaler reads. A pool that nothing knows of has no tasks.
func poolCount(api pb.CoordinatorServiceClient, keys *access.Keys) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		fleet, err := api.ListWorkers(keys.ForRequest(r.Context(), r), &pb.ListWorkersRequest{Namespace: r.PathValue("namespace")})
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
			"tasks": pool.GetWaitingTasks() + pool.GetRunningTasks(), "waiting": pool.GetWaitingTasks(), "running": pool.GetRunningTasks(),
			"workers": uint64(pool.GetWorkers()), "slots": pool.GetSlots(),
		})
	}
}
