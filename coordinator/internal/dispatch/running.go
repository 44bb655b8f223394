package dispatch

import (
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// What a worker sends on a handle that has ceased to be its task's is dropped, since a Release is on its way.

func (d *Dispatcher) emit(m machine.Emit) Notice {
	e := d.byHandle[m.Handle]
	if e == nil {
		return nil
	}
	e.progressAt = d.env.Now
	if e.unacked == 0 {
		d.emitters = append(d.emitters, e)
	}
	e.unacked = max(e.unacked, m.Emit.GetSequence())
	return Emitted{about: about(e.TaskID), Emit: m.Emit}
}

// AcknowledgeEvents tells workers, after the next commit, that all their events so far are stored.
func (d *Dispatcher) AcknowledgeEvents() {
	for _, e := range d.emitters {
		if e.phase == claimed && e.unacked > 0 {
			ack := &pb.CoordinatorMessage_EmitAck{EmitAck: &pb.EmitAck{Sequence: e.unacked}}
			d.sendAfterCommit(machine.Send{To: e.handle, Message: &pb.CoordinatorMessage{Kind: ack}})
		}
		e.unacked = 0
	}
	d.emitters = nil
}

func (d *Dispatcher) progress(m machine.Progress) {
	e := d.byHandle[m.Handle]
	if e == nil {
		return
	}
	e.progressAt = d.env.Now
	if m.Progress.Waiting != nil {
		d.count(e, subtract)
		e.working = !m.Progress.GetWaiting()
		d.count(e, add)
	}
}

func (d *Dispatcher) request(m machine.Request) Notice {
	e := d.byHandle[m.Handle]
	if e == nil {
		return nil
	}
	e.progressAt = d.env.Now
	if size := proto.Size(m.Request); size > d.env.MaxBytes {
		d.Reply(e.TaskID, m.Request.GetId(), machine.ErrorReply(fault.TooLarge("a call", size, d.env.MaxBytes)))
		return nil
	}
	if m.Request.GetBegin() {
		d.begin(e, m.Request.GetId())
		return nil
	}
	if !isLookup(m.Request) {
		return Asked{about: about(e.TaskID), Request: m.Request}
	}
	e.lookups++
	d.atOnce.Lookups = append(d.atOnce.Lookups, machine.Lookup{From: m.Handle, Request: m.Request})
	return nil
}

// isLookup reports whether a request is for something that is no part of the thread.
func isLookup(request *pb.Request) bool {
	switch request.GetKind().(type) {
	case *pb.Request_GetItem, *pb.Request_PutItem, *pb.Request_PutItems, *pb.Request_DeleteItem,
		*pb.Request_SearchItems, *pb.Request_ListPaths, *pb.Request_GetCache, *pb.Request_PutCache,
		*pb.Request_ClearCache, *pb.Request_ListTools:
		return true
	}
	return false
}

func (d *Dispatcher) lookupDone(m machine.LookupDone) {
	if e := d.byHandle[m.Handle]; e != nil {
		e.lookups--
		e.progressAt = d.env.Now
	}
}

// Reply answers a task's request once what it stored is committed. A worker that is not attached asks again.
func (d *Dispatcher) Reply(taskID string, requestID uint64, reply *pb.Reply) {
	e := d.entries[taskID]
	if e == nil || e.handle == nil {
		return
	}
	reply.Id = requestID
	message := &pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_Reply{Reply: reply}}
	d.sendAfterCommit(machine.Send{To: e.handle, Message: message})
}

func (d *Dispatcher) result(m machine.Result) Notice {
	e := d.byHandle[m.Handle]
	if e == nil {
		return nil
	}
	e.hasResult = true
	return Finished{about: about(e.TaskID), Result: m.Result}
}

// WrapUp asks a task's worker to stop it if it can. It does nothing unless a worker is attached.
func (d *Dispatcher) WrapUp(taskID string) {
	if e := d.entries[taskID]; e != nil && e.handle != nil {
		message := &pb.CoordinatorMessage{Kind: &pb.CoordinatorMessage_WrapUp{WrapUp: &pb.WrapUp{}}}
		d.sendAfterCommit(machine.Send{To: e.handle, Message: message})
	}
}
