package owner

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const maxJournalKey = 4 << 10

func errorReply(err error) *pb.Reply { return &pb.Reply{Kind: &pb.Reply_Error{Error: fault.Of(err)}} }

// reply answers a request once what it stored is committed. A worker that is not attached asks again.
func (t *task) reply(requestID uint64, reply *pb.Reply) {
	if t.isToolStep() {
		t.endToolStep(reply)
	} else if c := t.claim; c != nil {
		t.frame.run.a.afterCommit(func() { c.reply(requestID, reply) })
	}
}

// request handles a call from inside the task.
func (t *task) request(request *pb.Request) {
	a, id := t.frame.run.a, request.GetId()
	t.progressAt = time.Now()
	reply := &pb.Reply{}
	var err error
	switch kind := request.GetKind(); {
	case proto.Size(request) > a.o.MaxBytes:
		err = fault.TooLarge("a call", proto.Size(request), a.o.MaxBytes)
	case t.helping && (request.GetCall() != nil || request.GetPutJournal() != nil):
		err = fault.New(fault.InvalidArgument, "a reducer, or a router during a state update, cannot make calls")
	case request.GetCall() != nil:
		if err = t.startCall(id, request.GetCall()); err == nil {
			return
		}
	case request.GetTakeAnswer() != "":
		reply.Kind = &pb.Reply_Value{Value: t.takeSpare(request.GetTakeAnswer())}
	case request.GetOpenStages() != nil:
		var stages *pb.Stages
		stages, err = t.openStages(request.GetOpenStages().GetStages())
		reply.Kind = &pb.Reply_Stages{Stages: stages}
	case request.GetPutJournal() != nil:
		err = a.putJournal(request.GetPutJournal())
	case request.GetListJournal() != nil:
		var journal *pb.Journal
		journal, err = a.listJournal(request.GetListJournal())
		reply.Kind = &pb.Reply_Journal{Journal: journal}
	case kind == nil:
		err = fault.New(fault.InvalidArgument, "the coordinator does not know this kind of request")
	default:
		// The items are no part of the thread, so they need not hold up its actor.
		c := t.claim
		c.asking.Add(1)
		go func() {
			reply := a.o.UseItems(c.session.ctx, a.address.Namespace, request)
			c.post(func(t *task) { t.progressAt = time.Now() })
			c.asking.Add(-1)
			c.reply(id, reply)
		}()
		return
	}
	if err != nil {
		reply = errorReply(err)
	}
	t.reply(id, reply)
}

func (a *actor) putJournal(journal *pb.Journal) error {
	for _, entry := range journal.GetEntries() {
		if len(entry.GetKey()) > maxJournalKey {
			return fault.TooLarge("a journal key", len(entry.GetKey()), maxJournalKey)
		}
	}
	for _, entry := range journal.GetEntries() {
		if key := records.Journal + entry.GetKey(); len(entry.GetValue()) == 0 {
			a.thread.Delete(records.Key(key))
		} else {
			a.thread.Put(key, entry)
		}
	}
	return nil
}

func (a *actor) listJournal(query *pb.JournalQuery) (*pb.Journal, error) {
	span := records.Prefix(records.Journal + query.GetPrefix())
	if before := query.GetBefore(); before != "" {
		span.End = min(span.End, records.Journal+before)
	}
	entries, err := records.All[pb.JournalEntry](a.thread.Range(a.o.ctx, span, records.PageSize(query.GetLimit()), true))
	size := 0
	for i, entry := range entries {
		if size += len(entry.GetValue()); size > a.o.MaxBytes && i > 0 {
			return &pb.Journal{Entries: entries[:i]}, nil
		}
	}
	return &pb.Journal{Entries: entries}, err
}

// UseItems serves a request to the long-term store, the cache or the list of tools, waiting out any outage.
func (o *Owner) UseItems(ctx context.Context, namespace string, request *pb.Request) *pb.Reply {
	for {
		reply, err := o.tryItems(ctx, namespace, request)
		if err == nil {
			return reply
		}
		stalled := fault.Is(err, fault.Unavailable) || fault.Is(err, fault.StoreFull) && request.GetPutCache() == nil
		if !stalled {
			return errorReply(err)
		}
		if !rpc.Sleep(ctx, 2*storeRetry) {
			return nil
		}
	}
}

func (o *Owner) tryItems(ctx context.Context, namespace string, request *pb.Request) (*pb.Reply, error) {
	if request.GetListTools() == nil {
		return o.Items.Serve(ctx, namespace, request)
	}
	tools, err := o.Graphs.Tools(ctx, namespace, request.GetListTools().GetNames()...)
	return &pb.Reply{Kind: &pb.Reply_Tools{Tools: &pb.Tools{Tools: tools}}}, err
}
