package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/test/chaos/internal/mesh"
	"github.com/stepmesh/stepmesh/test/chaos/internal/proxy"
)

const (
	mostAtOnce = 3
	// rest keeps two short faults of one process from adding up to a long one.
	rest = time.Second
)

// Inflicted is a fault that has happened.
type Inflicted struct {
	Fault
	// PID is the process that suffered it.
	PID      int
	From, To time.Time
}

// Injector inflicts faults, several at once but one at a time on each process.
type Injector struct {
	mesh    *mesh.Mesh
	log     io.Writer
	room    chan struct{}
	turns   map[string]*sync.Mutex
	running sync.WaitGroup
	deploys deploys

	mu        sync.Mutex
	inflicted []Inflicted
	err       error
}

// NewInjector returns an injector that writes a line to log after each fault.
func NewInjector(m *mesh.Mesh, log io.Writer) *Injector {
	in := &Injector{mesh: m, log: log, room: make(chan struct{}, mostAtOnce), turns: map[string]*sync.Mutex{}}
	for _, member := range m.Members {
		in.turns[member.Name] = new(sync.Mutex)
	}
	// With one gateway always up, workers can be heard, so no fault of another may cost them a task.
	for _, gateway := range m.Gateways {
		in.turns[gateway.Name] = in.turns[m.Gateways[0].Name]
	}
	return in
}

// Begin waits until the fault may start, and leaves it running. It mends itself, early if ctx ends.
func (in *Injector) Begin(ctx context.Context, fault Fault) {
	if fault.Action.IsDeploy() {
		in.beginDeploy(ctx, fault)
		return
	}
	victim := in.victim(fault)
	turn := in.turns[victim.Name]
	turn.Lock()
	in.room <- struct{}{}
	in.running.Go(func() {
		defer turn.Unlock()
		done := Inflicted{Fault: fault, PID: victim.PID(), From: time.Now()}
		crashedBefore := victim.Crash()
		err := in.inflict(fault, victim, func() { rpc.Sleep(ctx, fault.Hold) })
		done.To = time.Now()
		<-in.room
		in.record(done, victim.Name, errors.Join(crashedBefore, err))
		rpc.Sleep(ctx, rest)
	})
}

// Wait returns once every fault is mended. An error means that a process crashed, did not stop
// cleanly or did not start again.
func (in *Injector) Wait() ([]Inflicted, error) {
	in.running.Wait()
	return in.inflicted, in.err
}

func (in *Injector) record(done Inflicted, name string, err error) {
	const clock = "15:04:05.000"
	in.mu.Lock()
	defer in.mu.Unlock()
	in.inflicted = append(in.inflicted, done)
	fmt.Fprintf(in.log, "%s to %s  %s (pid %d): %s\n", done.From.Format(clock), done.To.Format(clock), name,
		done.PID, done.Action)
	if err != nil {
		in.err = errors.Join(in.err, fmt.Errorf("%s, %s at %s: %w", name, done.Action, done.From.Format(clock), err))
	}
}

func (in *Injector) victim(fault Fault) mesh.Member {
	switch fault.Role {
	case Database:
		return in.mesh.Database
	case NATS:
		return mesh.Member{Process: in.mesh.NATS.Process, Name: string(NATS)}
	case Store:
		return in.mesh.Stores[fault.Index]
	case Coordinator:
		return in.mesh.Coordinators[fault.Index].Member
	case Gateway:
		return in.mesh.Gateways[fault.Index]
	case WaitingWorker:
		return in.mesh.WaitingWorkers[fault.Index]
	case PythonWorker:
		return in.mesh.PythonWorkers[fault.Index]
	}
	return in.mesh.Workers[fault.Index]
}

func (in *Injector) inflict(fault Fault, victim mesh.Member, hold func()) (err error) {
	switch fault.Action {
	case Kill:
		victim.Kill()
	case Terminate:
		err = victim.Stop(mesh.DrainPatience)
	case Wipe:
		err = in.mesh.NATS.Wipe()
	case Freeze:
		err = victim.Signal(syscall.SIGSTOP)
		hold()
		return errors.Join(err, victim.Signal(syscall.SIGCONT))
	default:
		mends := in.disconnect(fault, victim)
		hold()
		for _, mend := range mends {
			mend()
		}
		return nil
	}
	hold()
	return errors.Join(err, victim.Restart())
}

func (in *Injector) disconnect(fault Fault, victim mesh.Member) (mends []func()) {
	if fault.Role == Worker {
		// A worker's Hello carries its name, which is how the proxies know its connections.
		for _, c := range in.mesh.Coordinators {
			mends = append(mends, c.Front.Cut(victim.Name))
		}
		return mends
	}
	c := in.mesh.Coordinators[fault.Index]
	if fault.Action == Cut {
		return []func(){c.Front.Cut(proxy.EveryCaller)}
	}
	for _, way := range c.ToStores {
		if fault.Action == StallStore {
			mends = append(mends, way.Stall())
		} else {
			mends = append(mends, way.Cut(proxy.EveryCaller))
		}
	}
	return mends
}
