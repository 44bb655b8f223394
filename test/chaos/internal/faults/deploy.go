package faults

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

// deploys is the history of the Go workers' builds. Its lock is held for a whole deploy.
type deploys struct {
	sync.Mutex
	made int
	// An undo never goes back to the build that the mesh began with, which may be the released commit's.
	current, previous string
}

// next gives the build that a deploy goes to.
func (d *deploys) next(action Action) string {
	build := d.previous
	if action == Rollout || build == "" {
		d.made++
		build = fmt.Sprint("build-", d.made)
	}
	d.previous = d.current
	d.current = build
	return build
}

// beginDeploy waits for the last deploy to end, and leaves this one running beside other faults.
func (in *Injector) beginDeploy(ctx context.Context, fault Fault) {
	in.deploys.Lock()
	build := in.deploys.next(fault.Action)
	in.running.Go(func() {
		defer in.deploys.Unlock()
		for i := range in.mesh.Workers {
			fault.Index = i
			in.replace(fault, build)
			rpc.Sleep(ctx, fault.Hold)
		}
	})
}

func (in *Injector) replace(fault Fault, build string) {
	worker := in.victim(fault)
	turn := in.turns[worker.Name]
	turn.Lock()
	defer turn.Unlock()
	done := Inflicted{Fault: fault, PID: worker.PID(), From: time.Now()}
	crashedBefore := worker.Crash()
	err := in.mesh.Deploy(worker, build)
	done.To = time.Now()
	in.record(done, worker.Name+" to "+build, errors.Join(crashedBefore, err))
}

// IsDeploy reports whether the action replaces all the Go workers.
func (a Action) IsDeploy() bool { return a == Rollout || a == Undo }

// IsClean reports whether the action lets its process finish what it has.
func (a Action) IsClean() bool { return a == Terminate || a.IsDeploy() }

// EndsProcess reports whether the action's process never comes back under its id.
func (a Action) EndsProcess() bool { return a == Kill || a.IsClean() }
