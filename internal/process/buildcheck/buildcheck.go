// Package buildcheck finds the stored threads that a new build would break. It copies each to a trial mesh, where only
// the new build's worker is, and moves it to the new version there. That runs migrations and factories, and no node.
package buildcheck

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// atOnce is how many threads are checked, and so held in memory, together.
const atOnce = 8

// Verdict is what came of a thread.
type Verdict string

// A thread is Busy if it had a run both times that it was tried.
const (
	Fits   Verdict = "fits"
	Breaks Verdict = "breaks"
	Busy   Verdict = "busy"
)

// Outcome is the verdict on one thread.
type Outcome struct {
	Thread  string  `json:"thread"`
	Graph   string  `json:"graph"`
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason"`
}

// Check needs all its fields.
type Check struct {
	// Stored is the mesh that has the threads, which is only read. Trial is the one with the new build's worker.
	Stored, Trial *client.Client
	// Timeout bounds the check of one thread.
	Timeout time.Duration
	// Report is called for one thread at a time.
	Report func(Outcome)
}

// Graph checks a graph's threads against a version that the trial mesh serves.
func (c Check) Graph(ctx context.Context, name, version string) error {
	wanted, err := c.Trial.Spec(ctx, name, version)
	if err != nil {
		return err
	}
	g := &graphCheck{Check: c, version: version, wanted: wanted, alike: map[string]bool{}}
	checking, groupCtx := errgroup.WithContext(ctx)
	checking.SetLimit(atOnce)
	for thread, err := range c.Stored.Threads(groupCtx, client.ThreadFilter{Graph: name}) {
		if err != nil {
			return cmp.Or(checking.Wait(), err)
		}
		isAlike := g.isAlike(groupCtx, thread.GetVersion())
		checking.Go(func() error { return g.firstTry(groupCtx, thread.GetId(), isAlike) })
	}
	if err := checking.Wait(); err != nil {
		return err
	}
	for _, thread := range g.busy {
		outcome, err := g.try(ctx, thread)
		if err != nil {
			return err
		}
		c.Report(outcome)
	}
	return nil
}

type graphCheck struct {
	Check
	version string
	wanted  *pb.GraphSpec
	// alike remembers what isAlike has found, by version.
	alike map[string]bool

	mu   sync.Mutex
	busy []string
}

// isAlike reports whether a version differs from the new one only in its code, so that all its threads fit.
func (g *graphCheck) isAlike(ctx context.Context, version string) bool {
	if version == "" || spec.IsShape(version) {
		return version == ""
	}
	if _, known := g.alike[version]; !known {
		old, err := g.Stored.Spec(ctx, g.wanted.GetName(), version)
		g.alike[version] = err == nil && proto.Equal(withoutCode(old), withoutCode(g.wanted))
	}
	return g.alike[version]
}

func withoutCode(s *pb.GraphSpec) *pb.GraphSpec {
	bare := proto.CloneOf(s)
	bare.Build = ""
	bare.Revision = ""
	bare.MadeWith = ""
	for _, node := range bare.GetNodes() {
		if node.GetSubgraph() != nil {
			node.Subgraph = withoutCode(node.GetSubgraph())
		}
	}
	return bare
}

func (g *graphCheck) firstTry(ctx context.Context, thread string, isAlike bool) (err error) {
	outcome := Outcome{Thread: thread, Graph: g.wanted.GetName(), Verdict: Fits}
	if !isAlike {
		outcome, err = g.try(ctx, thread)
	}
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if outcome.Verdict == Busy {
		g.busy = append(g.busy, thread)
	} else {
		g.Report(outcome)
	}
	return nil
}

// try returns an error only if a mesh has failed.
func (g *graphCheck) try(ctx context.Context, thread string) (Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()
	outcome := Outcome{Thread: thread, Graph: g.wanted.GetName(), Verdict: Fits}
	var archive bytes.Buffer
	_, err := g.Stored.Export(ctx, &archive, []string{thread}, client.ExportOptions{})
	switch client.Code(err) {
	case fault.NotFound:
		return outcome, nil // it has been deleted since it was listed
	case fault.ThreadBusy:
		outcome.Verdict = Busy
		outcome.Reason = "it has a run, so it was not checked"
		return outcome, nil
	}
	if err == nil {
		_, err = g.Trial.Import(ctx, bytes.NewReader(archive.Bytes()), int64(archive.Len()), client.ImportOptions{})
	}
	if err != nil {
		return outcome, fmt.Errorf("copying thread %.300q: %w", thread, err)
	}
	_, err = g.Trial.UpdateState(ctx, thread, client.Edit{AsNode: client.AsCopy, Version: g.version})
	if refusal, isRefusal := errors.AsType[*client.Error](err); isRefusal && ctx.Err() == nil {
		outcome.Verdict = Breaks
		outcome.Reason = refusal.Message
	} else if err != nil {
		return outcome, fmt.Errorf("checking thread %.300q: %w", thread, err)
	}
	return outcome, g.Trial.DeleteThread(ctx, thread)
}
