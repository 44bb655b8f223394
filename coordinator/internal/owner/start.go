package owner

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// queuedRun is a run that waits for its thread. Its request stays in the store until then.
type queuedRun struct{ key, id string }

// Start begins a run from a request that has been through CleanRun, and sends it through the
// feed. With follow, the run's events come after it, up to its end.
func (o *Owner) Start(ctx context.Context, namespace string, request *pb.RunRequest, feed *view.Feed, follow bool) error {
	threadID, runID := records.Identify(namespace, request)
	address := records.AddressOf(namespace, threadID)
	size := int64(proto.Size(request))
	overloaded := o.admit(address, o.heldBytes.Add(size))
	release := sync.OnceFunc(func() { o.heldBytes.Add(-size) })
	defer release()
	if overloaded != nil {
		// A repeat is no new load, and must still find its run.
		if known, err := o.DB.Thread(address).Run(ctx, runID); known == nil {
			return cmp.Or(err, overloaded)
		}
	}
	hash := fingerprint(request)
	feed.RunID = runID
	return o.follow(ctx, address, threadID, feed, follow, func(a *actor) error {
		defer release()
		return a.start(threadID, runID, request, hash)
	})
}

func (o *Owner) admit(address records.Address, heldBytes int64) error {
	switch a, active := o.actorFor(address); {
	case o.stalled.Load() > 0 && o.trouble.Load().GetCode() == fault.StoreFull:
		return o.Trouble()
	case a == nil && active >= o.MaxActiveThreads:
		return fault.New(fault.Overloaded, "the coordinator is working on %d threads, which is its limit; try again later, or add coordinators", active)
	case heldBytes > int64(o.MaxActiveBytes):
		return fault.New(fault.Overloaded, "the coordinator holds more than its limit of %d bytes of requests and state; try again later, or add coordinators", o.MaxActiveBytes)
	}
	return nil
}

func (a *actor) start(threadID, runID string, request *pb.RunRequest, hash uint64) error {
	if a.info != nil {
		if err := checkFilter(request.GetThreadFilter(), threadID, a.info); err != nil {
			return err
		}
		known, err := a.findRun(runID)
		if known != nil && known.GetRequestHash() != hash {
			return fault.New(fault.AlreadyExists, "the idempotency key was used for a different request, which is run %s", runID)
		}
		if known != nil || err != nil {
			return err
		}
	}
	if request.GetJoinOnly() {
		return fault.New(fault.NotFound, "run %s is not stored: it never began, or it has been deleted since; it was not started again", runID)
	}
	if request.GetRequireThread() && a.info == nil {
		return fault.NoThread(threadID)
	}
	before := a.info.GetInfo()
	if before == nil {
		before = &pb.Thread{Metadata: request.GetNewThread().GetMetadata(), Retention: request.GetNewThread().GetRetention()}
	}
	metadata, err := mergeMetadata(before.GetMetadata(), request.GetThreadMetadata())
	if err = cmp.Or(a.writable(), err); err != nil {
		return err
	}
	kept := proto.CloneOf(request)
	kept.ThreadId, kept.IdempotencyKey, kept.Metadata, kept.ThreadMetadata, kept.Note = "", "", nil, nil, nil
	kept.ThreadFilter, kept.NewThread = nil, nil
	record := &recordpb.Run{Request: kept, RequestHash: hash, Order: a.thread.NewID(), Info: &pb.Run{
		Id: runID, Graph: request.GetGraph(), Status: pb.RunStatus_RUN_STATUS_QUEUED, Metadata: request.GetMetadata(),
		CreatedAt: timestamppb.Now(), Temporary: request.GetThreadId() == "", Number: a.info.GetRuns() + 1, Note: request.GetNote(),
	}}
	accept := func() {
		info := a.touch(threadID)
		info.Metadata, info.Retention = metadata, before.GetRetention()
		a.info.Runs = record.GetInfo().GetNumber()
		a.thread.Insert(records.RunOrder+records.Hex(record.GetOrder()), records.RunLink(runID))
	}
	wasBusy := a.run != nil || len(a.queue) > 0
	if wasBusy {
		if enqueue, err := a.makeRoom(record); err != nil {
			return err
		} else if enqueue {
			queued := queuedRun{records.RunQueue + records.Hex(record.GetOrder()), runID}
			a.queue = append(a.queue, queued)
			a.thread.Insert(queued.key, records.RunLink(runID))
			a.thread.Insert(records.Runs+runID, record)
			accept()
			return nil
		}
	}
	r := a.newRun(record)
	if err := r.begin(); err != nil {
		if r.forget(err); wasBusy {
			return &undo{err} // the runs that were cancelled for this one must go on
		}
		return err
	}
	accept()
	a.info.Temporary = record.GetInfo().GetTemporary()
	a.activate(r)
	return nil
}

// writable says why the thread takes no further run or update, if it does not.
func (a *actor) writable() error {
	if a.info.GetTemporary() {
		return fault.New(fault.InvalidResume, "a temporary thread cannot be resumed or changed; start the run with a thread id")
	}
	return a.damage
}

// makeRoom applies a new run's strategy for a busy thread, and reports whether the run must queue.
func (a *actor) makeRoom(record *recordpb.Run) (enqueue bool, err error) {
	request := record.GetRequest()
	strategy, command := request.GetIfBusy(), request.GetCommand()
	// A bare answer or a bare "go on" was meant for what the caller saw, which has passed.
	bound := len(request.GetInput()) > 0 || resume.IsByID(command)
	if strategy == pb.BusyStrategy_BUSY_STRATEGY_REJECT || strategy == pb.BusyStrategy_BUSY_STRATEGY_UNSPECIFIED && !bound || resume.IsBare(command) {
		return false, a.busy()
	}
	// A rollback changes what a run would continue from, so only begin can judge that.
	if len(request.GetInput()) > 0 || strategy != pb.BusyStrategy_BUSY_STRATEGY_ROLLBACK {
		if err := a.precheck(record); err != nil {
			return false, err
		}
	}
	if strategy == pb.BusyStrategy_BUSY_STRATEGY_INTERRUPT || strategy == pb.BusyStrategy_BUSY_STRATEGY_ROLLBACK {
		a.cancelAll(strategy == pb.BusyStrategy_BUSY_STRATEGY_ROLLBACK)
		return false, nil
	}
	if len(a.queue) >= a.o.MaxQueuedRuns {
		return false, fault.New(fault.Overloaded, "thread %.300q has %d queued runs, which is the limit; wait for some, or cancel them", a.threadID(), len(a.queue))
	}
	return true, nil
}

func (a *actor) threadID() string { return a.info.GetInfo().GetId() }

func (a *actor) busy() error {
	return fault.New(fault.ThreadBusy, "thread %.300q is busy with run %s; wait for it, or cancel it", a.threadID(), a.info.GetInfo().GetRunId())
}

// precheck refuses what is sure to fail, before another run is cancelled for it or it is queued.
func (a *actor) precheck(record *recordpb.Run) error {
	request := record.GetRequest()
	if a.run != nil {
		a.run.flush() // so that its tasks' records can be read
	}
	from, err := a.locate(request.GetGraph(), request.GetCheckpoint(), len(request.GetInput()) > 0, nil)
	if err != nil {
		return err
	}
	g := from.top().graph
	record.Info.Graph, request.Graph = g.Name, g.Name
	if from.needsBuild() {
		return nil
	}
	if err := checkBreakpoints(g, request); err != nil {
		return err
	}
	if len(request.GetInput()) > 0 {
		_, err = inputWrites(g, request.GetInput())
		return err
	}
	if _, _, err = a.bind(from, request.GetCommand()); err == nil {
		_, err = checkedWrites(g, nil, "", "", request.GetCommand().GetUpdate())
	}
	return err
}

// findRun returns a run's record, or nil.
func (a *actor) findRun(id string) (*recordpb.Run, error) {
	if a.run != nil && a.run.record.GetInfo().GetId() == id {
		return a.run.record, nil
	}
	return a.thread.Run(a.o.ctx, id)
}

// activate makes a run the thread's active one.
func (a *actor) activate(r *run) {
	info := a.touch("")
	a.run, r.changed, r.record.PriorStatus = r, true, info.GetStatus()
	r.record.Info.Status, a.info.ActiveRun = pb.RunStatus_RUN_STATUS_RUNNING, r.id()
	info.Status, info.RunId = pb.ThreadStatus_THREAD_STATUS_BUSY, r.id()
	if r.record.GetStartId() != 0 {
		info.Graph, info.Version = r.record.GetInfo().GetGraph(), r.record.GetInfo().GetVersion()
		a.info.SettingsHash = r.settingsHash
	}
}

// dequeue takes a run off the queue. It gives nil if the run's record cannot be read.
func (a *actor) dequeue(position int) *run {
	queued := a.queue[position]
	a.queue = slices.Delete(a.queue, position, position+1)
	a.thread.Delete(records.Key(queued.key))
	record, err := a.thread.Run(a.o.ctx, queued.id)
	if record.GetInfo() == nil {
		a.o.Log.Error("dropping a queued run that cannot be read", "thread", a.threadID(), "run", queued.id, "error", err)
		a.cutOff(queued.id)
		return nil
	}
	return a.newRun(record)
}

func (a *actor) startQueued() {
	if r := a.dequeue(0); r != nil {
		if a.activate(r); a.crash != nil {
			r.fail(a.crash) // it may be what caused it
		} else {
			r.beginOrFail()
		}
	}
}

// restoreRun picks up the active run from the store.
func (a *actor) restoreRun() {
	record, err := a.thread.Run(a.o.ctx, a.info.GetActiveRun())
	if record.GetInfo() == nil {
		record = &recordpb.Run{Info: &pb.Run{Id: a.info.GetActiveRun()}, PriorStatus: pb.ThreadStatus_THREAD_STATUS_FAILED}
		err = cmp.Or[error](err, fault.New(fault.CorruptRecord, "the record of the run is missing"))
	}
	r := a.newRun(record)
	a.run = r
	if err = cmp.Or(err, r.restoreEvents(), a.damage, a.crash); err == nil && record.GetStartId() != 0 {
		err = r.restore()
	}
	switch {
	case err != nil:
		r.fail(err)
	case record.GetStartId() == 0:
		r.beginOrFail()
	case a.info.GetHandover() == nil:
		a.o.Log.Info("took over a run", "thread", a.threadID(), "run", r.id())
	}
}

// Cancel stops a run, and returns it as it then is.
func (o *Owner) Cancel(ctx context.Context, namespace string, request *pb.CancelRunRequest) (*pb.Run, error) {
	address := records.AddressOf(namespace, request.GetThreadId())
	defer o.urge(address)()
	return call(ctx, o, address, func(a *actor) (*pb.Run, error) {
		if err := checkFilter(request.GetFilter(), request.GetThreadId(), a.info); err != nil {
			return nil, err
		}
		id := request.GetRunId()
		if a.run != nil && a.run.id() == id {
			a.run.cancel(request.GetRollback())
		} else if position := slices.IndexFunc(a.queue, func(q queuedRun) bool { return q.id == id }); position >= 0 {
			if r := a.dequeue(position); r != nil {
				r.cancel(request.GetRollback())
			}
		}
		record, err := a.findRun(id)
		if record.GetInfo() == nil {
			return nil, cmp.Or(err, fault.NoRun(request.GetThreadId(), id))
		}
		if request.GetRollback() && record.GetInfo().GetStatus() != pb.RunStatus_RUN_STATUS_ROLLED_BACK {
			return nil, fault.New(fault.InvalidArgument, "run %s has ended, so it cannot be rolled back; fork the thread from an earlier checkpoint instead", id)
		}
		return publicRun(record, request.GetThreadId()), nil
	})
}

// urge lets a thread's commits through a full store until the returned function is called, so
// that a job which ends its run can be reached and stored.
func (o *Owner) urge(address records.Address) (done func()) {
	change := func(by int) {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.urgent[address] += by; o.urgent[address] == 0 {
			delete(o.urgent, address)
		}
	}
	change(1)
	return func() { change(-1) }
}

func (o *Owner) urged(address records.Address) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.urgent[address] > 0
}

func (a *actor) cancelAll(rollback bool) {
	for len(a.queue) > 0 {
		if r := a.dequeue(0); r != nil {
			r.cancel(rollback)
		}
	}
	if a.run != nil {
		a.run.cancel(rollback)
	}
}

func publicRun(record *recordpb.Run, threadID string) *pb.Run {
	info := proto.CloneOf(record.GetInfo())
	info.ThreadId = threadID
	return info
}
