package thread

import (
	"context"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/edit"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/coordinator/internal/observe"
	"github.com/stepmesh/stepmesh/coordinator/internal/transfer"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// exists reports whether the thread is stored, if only damaged, or has been created in this cycle.
func (s *State) exists() bool { return s.fence.exists() || s.draft.Record() != nil }

// Put creates the thread, or changes its metadata and retention. They must have been validated.
func (s *State) Put(request *pb.PutThreadRequest) (*pb.Thread, error) {
	if err := validate.Filter(request.GetFilter(), request.GetThreadId(), s.draft.Record()); err != nil {
		return nil, err
	}
	if request.GetTrim() {
		return s.trimOnRequest(request.GetThreadId())
	}
	if request.GetCreateOnly() && s.exists() {
		return nil, fault.ThreadExists(request.GetThreadId())
	}
	metadata, err := validate.MergeMetadata(s.draft.Record().GetInfo().GetMetadata(), request.GetMetadata())
	if err != nil {
		return nil, err
	}
	if err := s.writable(); err != nil {
		return nil, err
	}
	s.draft.Create(request.GetThreadId())
	info := s.draft.Touch().GetInfo()
	info.Metadata = metadata
	if request.GetRetention() != nil {
		info.Retention = request.GetRetention()
		s.draft.PlanPrune()
	}
	if request.GetRetention().GetKeepCheckpoints() > 0 {
		s.pruneNow()
	}
	return proto.CloneOf(info), nil
}

// Edit starts a state edit, which has been through validate.Edit. It is cancelled if the thread goes through a
// cycle after caller has ended.
func (s *State) Edit(caller context.Context, request *pb.UpdateStateRequest, reply func(*pb.CheckpointRef, error)) {
	if err := validate.Filter(request.GetFilter(), request.GetThreadId(), s.draft.Record()); err != nil {
		reply(nil, err)
		return
	}
	if receipt := draft.FindReceipt(s.draft.Record(), request.GetIdempotencyKey()); receipt != nil {
		reply(receipt.GetCheckpoint(), nil)
		return
	}
	if err := s.checkUnchanged(request.GetIfUnchanged(), nil); err != nil {
		reply(nil, err)
		return
	}
	if s.isBusy() {
		reply(nil, s.errBusy())
		return
	}
	if err := s.writable(); err != nil {
		reply(nil, err)
		return
	}
	env := s.newEnv(observe.New(s.services.Log, s.address.Namespace, request.GetThreadId()))
	s.edit = &activeEdit{Edit: edit.Start(s.now(), env, s.draft, request), caller: caller, reply: reply}
	if s.edit.Ended() {
		s.collect()
	}
}

// Delete cancels the thread's runs and deletes all that it stored, if it exists.
func (s *State) Delete(request *pb.DeleteThreadRequest) error {
	if err := validate.Filter(request.GetFilter(), request.GetThreadId(), s.draft.Record()); err != nil {
		return err
	}
	return s.delete()
}

func (s *State) delete() error {
	if !s.exists() {
		return nil
	}
	s.cancelAll(machine.Cancel{})
	if s.draft.Saved() == nil && s.damage != nil {
		if err := s.table.Unindex(s.services.Ctx); err != nil {
			return err
		}
	}
	if err := s.draft.Delete(); err != nil {
		return err
	}
	s.replaced = true
	return nil
}

// Adopt is for a thread that is listed as active, under activeKey, by no live coordinator. Loading it has taken it
// over, so all that is left is an entry for which there is no fence.
func (s *State) Adopt(activeKey string) {
	if s.fence.record == nil {
		s.table.Add(records.Delete(records.ActiveTable, records.Key(activeKey)))
		s.replaced = !s.fence.exists()
	}
}

// Install makes a staged table the thread's, unless the thread exists and is not the one to be replaced.
func (s *State) Install(staged transfer.Staged) (*pb.Thread, error) {
	if s.exists() && (s.isBusy() || !staged.MayReplace(s.draft.Record())) {
		return nil, fault.ThreadExists(staged.Record.GetInfo().GetId())
	}
	s.draft.Replace(proto.CloneOf(staged.Record))
	if staged.CopyKey != "" {
		info := s.draft.Touch().GetInfo()
		info.CreatedAt = timestamppb.New(s.now())
		// A copy does nothing by itself, or the original's deadline would have its effects twice.
		info.Deadline = nil
		info.AwaitedEvents = nil
		s.draft.AddReceipt(staged.CopyKey, nil)
	}
	s.draft.PlanPrune()
	s.table.Saw(staged.IDsBelow)
	s.table.Add(&pb.Mutation{
		Kind:        pb.MutationKind_MUTATION_KIND_REPLACE_TABLE,
		Table:       s.table.Table(),
		SourceTable: staged.Table,
	})
	s.replaced = true
	return proto.CloneOf(s.draft.Record().GetInfo()), nil
}
