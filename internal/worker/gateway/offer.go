package gateway

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/graph/program"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/worker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	maxSlots   = 100_000
	maxOffered = 4000
	maxName    = 256
)

// readOffer checks an offer, fills in its defaults, and lists what it hosts.
func readOffer(offer *pb.Offer, run program.Handler) (_ *worker.Catalog, err error) {
	switch {
	case offer == nil:
		return nil, fault.New(fault.InvalidArgument, "a stream starts with an Offer")
	case len(offer.GetWorkerId()) > maxName:
		return nil, fault.New(fault.InvalidArgument, "the worker's id is over %d bytes", maxName)
	case offer.GetSlots() > maxSlots:
		return nil, fault.New(fault.InvalidArgument, "a worker may have up to %d slots", maxSlots)
	case len(offer.GetHosted())+len(offer.GetGraphs())+len(offer.GetTools()) > maxOffered:
		return nil, fault.New(fault.InvalidArgument, "a worker may host up to %d things", maxOffered)
	}
	offer.Namespace, err = records.Namespace(offer.GetNamespace())
	if err != nil {
		return nil, err
	}
	offer.WorkerId = cmp.Or(offer.GetWorkerId(), "worker-"+strings.ToLower(rand.Text()[:10]))
	offer.Slots = max(offer.GetSlots(), 1)
	catalog := &worker.Catalog{Pools: offer.GetPools()}
	for _, s := range offer.GetGraphs() {
		if err := catalog.AddGraph(program.Graph{Spec: s, Run: run}); err != nil {
			return nil, err
		}
	}
	for _, tool := range offer.GetTools() {
		catalog.Functions = append(catalog.Functions, program.Function{
			Name: tool.GetName(),
			Pool: cmp.Or(tool.GetPool(), spec.ToolPool),
			Tool: tool,
			Run:  run,
		})
	}
	for _, hosted := range offer.GetHosted() {
		tool := slices.IndexFunc(offer.GetTools(), func(t *pb.ToolSpec) bool { return t.GetName() == hosted.GetTool() })
		switch name := hosted.GetName(); {
		case hosted.GetTool() != "" && tool >= 0:
			catalog.Functions[tool].Slots = int(min(hosted.GetSlots(), maxSlots))
		case name == "" || len(name) > maxName || len(hosted.GetPool()) > maxName:
			return nil, fault.New(fault.InvalidArgument,
				"each of Offer.hosted needs a name and a pool of up to %d bytes, or the name of one of Offer.tools",
				maxName)
		default:
			pool := cmp.Or(hosted.GetPool(), spec.DefaultPool)
			catalog.Functions = append(catalog.Functions, program.Function{Name: name, Pool: pool, Run: run})
		}
	}
	if err := catalog.Check(); err != nil {
		return nil, fault.New(fault.InvalidArgument, "%v", err)
	}
	return catalog, nil
}
