package thread

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A thread's reads wait for a store that is away, so that no outage is ever recorded as a run's failure. One that
// gives up, because the coordinator is stopping, ends the cycle.

const readAgainIn = 100 * time.Millisecond

// patiently makes a read, and repeats it for as long as the store is away.
func patiently(ctx context.Context, read func() error) error {
	if err := read(); !fault.Is(err, fault.Unavailable) {
		return err
	}
	return rpc.Retry(ctx, backoff.NewConstantBackOff(readAgainIn), func() error {
		err := read()
		if fault.Is(err, fault.Unavailable) {
			return err
		}
		return backoff.Permanent(err)
	})
}

// Patient returns graphs whose reads wait for the store.
func Patient(graphs draft.Graphs) draft.Graphs { return patientGraphs{graphs} }

type patientGraphs struct{ draft.Graphs }

func (p patientGraphs) InThread(
	ctx context.Context, table *records.Thread, name, version string,
) (g *spec.Graph, err error) {
	err = patiently(ctx, func() (err error) {
		g, err = p.Graphs.InThread(ctx, table, name, version)
		return err
	})
	return g, err
}

func (p patientGraphs) Resolve(ctx context.Context, namespace string, wish draft.Wish) (g *spec.Graph, err error) {
	err = patiently(ctx, func() (err error) {
		g, err = p.Graphs.Resolve(ctx, namespace, wish)
		return err
	})
	return g, err
}

func (p patientGraphs) Tools(ctx context.Context, namespace string, names ...string) (tools []*pb.ToolSpec, err error) {
	err = patiently(ctx, func() (err error) {
		tools, err = p.Graphs.Tools(ctx, namespace, names...)
		return err
	})
	return tools, err
}
