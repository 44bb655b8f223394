package permits

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/lease"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/base/mailbox"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	wanted    = pb.PermitPhase_PERMIT_PHASE_WANTED
	granted   = pb.PermitPhase_PERMIT_PHASE_GRANTED
	started   = pb.PermitPhase_PERMIT_PHASE_STARTED
	ended     = pb.PermitPhase_PERMIT_PHASE_ENDED
	abandoned = pb.PermitPhase_PERMIT_PHASE_ABANDONED
)

const (
	reconnectIn = 50 * time.Millisecond
	// messagePermits is how many permits one message holds.
	messagePermits = 500
)

// Trade is a desk's end of its stream to the arbiter.
type Trade interface {
	Send(*pb.TradeRequest) error
	Recv() (*pb.TradeResponse, error)
}

// Desk keeps the permits of one coordinator's tasks, and reports each change to the arbiter. It is safe for concurrent
// use.
type Desk struct {
	Catalog *Catalog
	Lease   *lease.Lease
	// Dial opens a stream to a coordinator, which lasts until ctx ends.
	Dial func(ctx context.Context, arbiter *pb.Peer) (Trade, error)
	// Deliver passes a grant to its thread. It must not block.
	Deliver func(records.Address, machine.Message)
	// AbandonedFor is how long the arbiter counts a task that has lost its owner.
	AbandonedFor time.Duration

	mu sync.Mutex
	// permits is by thread, and then by id. A permit in it never changes: a change replaces it.
	permits map[records.Address]map[string]*pb.Permit
	// lately holds those that were abandoned not long ago, oldest first. A new arbiter must not take them for ended.
	lately []abandonment
	// outbox holds the changes that have not been sent. It is nil while there is no stream.
	outbox *mailbox.Box[*pb.Permit]
	// used is closed by the first change. Until then the desk has nothing to say.
	used chan struct{}
}

type abandonment struct {
	permit *pb.Permit
	at     time.Time
}

// Open makes the desk ready for use.
func (d *Desk) Open() {
	d.permits = map[records.Address]map[string]*pb.Permit{}
	d.used = make(chan struct{})
}

// A permit's id is its namespace, its thread's key and its task's id.
func permitID(address records.Address, taskID string) string {
	return address.Namespace + "/" + address.Key + "/" + taskID
}

func parsePermitID(id string) (address records.Address, taskID string) {
	namespace, rest, _ := strings.Cut(id, "/")
	key, taskID, _ := strings.Cut(rest, "/")
	return records.Address{Namespace: namespace, Key: key}, taskID
}

// Change takes machine.Effects.Permits.
func (d *Desk) Change(address records.Address, changes []*pb.Permit) {
	d.mu.Lock()
	defer d.mu.Unlock()
	select {
	case <-d.used:
	default:
		close(d.used)
	}
	if d.permits[address] == nil {
		d.permits[address] = map[string]*pb.Permit{}
	}
	own := d.permits[address]
	for _, change := range changes {
		id := permitID(address, change.GetId())
		base := own[id]
		if len(change.GetUses()) > 0 {
			base = change
		}
		next := inPhase(base, change.GetPhase())
		next.Id = id
		next.Namespace = address.Namespace
		next.Calling = change.GetCalling()
		own[id] = next
		if change.GetPhase() == ended {
			delete(own, id)
		}
		d.report(next)
	}
	if len(own) == 0 {
		delete(d.permits, address)
	}
}

// inPhase copies a permit, and shares its uses.
func inPhase(p *pb.Permit, phase pb.PermitPhase) *pb.Permit {
	return &pb.Permit{
		Id: p.GetId(), Serial: p.GetSerial(), Phase: phase, Calling: p.GetCalling(),
		Namespace: p.GetNamespace(), Pool: p.GetPool(), Uses: p.GetUses(), Priority: p.GetPriority(),
	}
}

// report needs the lock.
func (d *Desk) report(change *pb.Permit) {
	if d.outbox != nil {
		d.outbox.Put(change)
	}
}

// Abandon is for a thread that has left memory. Those of its tasks that workers have may go on running.
func (d *Desk) Abandon(address records.Address) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lately = slices.DeleteFunc(d.lately, func(a abandonment) bool { return time.Since(a.at) > d.AbandonedFor })
	for _, p := range d.permits[address] {
		if p.GetPhase() != started {
			d.report(inPhase(p, ended))
			continue
		}
		left := inPhase(p, abandoned)
		d.lately = append(d.lately, abandonment{permit: left, at: time.Now()})
		d.report(left)
	}
	delete(d.permits, address)
}

// Wanted counts the permits that have not been granted.
func (d *Desk) Wanted() (count int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, own := range d.permits {
		for _, p := range own {
			if p.GetPhase() == wanted {
				count++
			}
		}
	}
	return count
}

// Run keeps a stream to the arbiter from the first change until ctx ends.
func (d *Desk) Run(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-d.used:
	}
	for ctx.Err() == nil {
		if arbiter := ArbiterOf(d.Lease); arbiter != nil {
			d.trade(ctx, arbiter)
		}
		rpc.Sleep(ctx, reconnectIn)
	}
}

// trade returns when the stream breaks, or another coordinator is the arbiter.
func (d *Desk) trade(ctx context.Context, arbiter *pb.Peer) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() {
		defer cancel()
		for rpc.Sleep(ctx, d.Lease.Interval()) {
			if ArbiterOf(d.Lease).GetId() != arbiter.GetId() {
				return
			}
		}
	})
	stream, err := d.Dial(ctx, arbiter)
	if err != nil {
		return
	}
	running.Go(func() {
		defer cancel()
		d.takeGrants(stream)
	})

	all, outbox := d.connect()
	defer d.disconnect()
	err = d.send(stream, all)
	if err == nil {
		err = stream.Send(&pb.TradeRequest{Owner: d.Lease.ID, ListedAll: true})
	}
	for err == nil {
		select {
		case <-ctx.Done():
			return
		case <-outbox.Ready():
			err = d.send(stream, outbox.Take())
		}
	}
}

// connect lists all permits, and gives the box that gets each change from then on.
func (d *Desk) connect() (all []*pb.Permit, outbox *mailbox.Box[*pb.Permit]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, a := range d.lately {
		all = append(all, a.permit)
	}
	for _, own := range d.permits {
		all = slices.AppendSeq(all, maps.Values(own))
	}
	// Task ids start with a time, so this keeps the waiting tasks roughly in their order.
	slices.SortStableFunc(all, func(a, b *pb.Permit) int {
		_, first := parsePermitID(a.GetId())
		_, second := parsePermitID(b.GetId())
		return strings.Compare(first, second)
	})
	d.outbox = mailbox.New[*pb.Permit]()
	return all, d.outbox
}

func (d *Desk) disconnect() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.outbox = nil
}

func (d *Desk) send(stream Trade, changes []*pb.Permit) error {
	for part := range slices.Chunk(changes, messagePermits) {
		if err := stream.Send(&pb.TradeRequest{Owner: d.Lease.ID, Changes: part}); err != nil {
			return err
		}
	}
	return nil
}

func (d *Desk) takeGrants(stream Trade) {
	for {
		response, err := stream.Recv()
		if err != nil {
			return
		}
		for _, grant := range response.GetGranted() {
			address, taskID := parsePermitID(grant.GetId())
			isNews := d.noteGrant(address, grant)
			if isNews {
				d.Deliver(address, machine.Permitted{TaskID: taskID, Serial: grant.GetSerial()})
			}
		}
	}
}

func (d *Desk) noteGrant(address records.Address, grant *pb.Permit) (isNews bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.permits[address][grant.GetId()]
	if p.GetPhase() != wanted || p.GetSerial() != grant.GetSerial() {
		return false
	}
	d.permits[address][grant.GetId()] = inPhase(p, granted)
	return true
}
