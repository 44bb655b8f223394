package owner

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// PutThread creates a thread, or changes its metadata and retention.
func (o *Owner) PutThread(ctx context.Context, namespace string, request *pb.PutThreadRequest) (*pb.Thread, error) {
	if err := CleanMetadata(&request.Metadata); err != nil {
		return nil, err
	}
	if err := checkRetention(request.GetRetention()); err != nil {
		return nil, err
	}
	return call(ctx, o, records.AddressOf(namespace, request.GetThreadId()), func(a *actor) (*pb.Thread, error) {
		if err := checkFilter(request.GetFilter(), request.GetThreadId(), a.info); err != nil {
			return nil, err
		}
		if request.GetCreateOnly() && a.fenceRecord != nil {
			return nil, alreadyExists(request.GetThreadId())
		}
		metadata, err := mergeMetadata(a.info.GetInfo().GetMetadata(), request.GetMetadata())
		if err = cmp.Or(err, a.writable()); err != nil {
			return nil, err
		}
		info := a.touch(request.GetThreadId())
		if info.Metadata = metadata; request.GetRetention() != nil {
			info.Retention = request.GetRetention()
			a.planPrune()
		}
		return proto.CloneOf(info), nil
	})
}

func checkRetention(retention *pb.Retention) error {
	if retention.GetTtl().AsDuration() < 0 {
		return fault.New(fault.InvalidArgument, "a thread's ttl must not be negative")
	}
	return nil
}

func alreadyExists(threadID string) error {
	return fault.New(fault.AlreadyExists, "thread %.300q exists already", threadID)
}

func mergeMetadata(old, changes []byte) ([]byte, error) {
	members := jsontext.Members(jsontext.Object(slices.Concat(jsontext.Members(old), jsontext.Members(changes))...))
	members = slices.DeleteFunc(members, func(m jsontext.Member) bool { return m.Value[0] == 'n' })
	merged := jsontext.Object(members...)
	switch {
	case len(members) == 0:
		return nil, nil
	case len(members) > maxMetadataKeys:
		return nil, fault.New(fault.LimitExceeded, "the thread's metadata would have %d keys, over the limit of %d", len(members), maxMetadataKeys)
	case len(merged) > maxMetadata:
		return nil, fault.TooLarge("the thread's metadata", len(merged), maxMetadata)
	}
	return merged, nil
}

// DeleteThread cancels a thread's runs and deletes all that it stored, if it exists.
func (o *Owner) DeleteThread(ctx context.Context, namespace string, request *pb.DeleteThreadRequest) error {
	address := records.AddressOf(namespace, request.GetThreadId())
	defer o.urge(address)()
	_, err := call(ctx, o, address, func(a *actor) (struct{}, error) {
		if err := checkFilter(request.GetFilter(), request.GetThreadId(), a.info); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, a.delete()
	})
	return err
}

// delete drops the thread's tables whole, which the store frees in the background.
func (a *actor) delete() error {
	if a.fenceRecord == nil && a.info == nil {
		return nil
	}
	a.cancelAll(false)
	marks, err := a.thread.Scan(a.o.ctx, records.Prefix(records.Replays))
	if err == nil && a.stored == nil && a.damage != nil {
		err = a.thread.Unindex(a.o.ctx)
	}
	if err != nil {
		return err
	}
	for _, entry := range marks {
		a.dropMarkedEvents(entry)
	}
	a.thread.SaveInfo(a.stored, nil)
	a.thread.Add(records.Drop(a.address.Table()))
	a.info, a.replaced = nil, true
	return nil
}

func (a *actor) dropMarkedEvents(entry *pb.Entry) {
	runID := string(entry.GetKey()[len(records.Replays):])
	mark, _ := records.Decode[recordpb.Replay](entry) // if it is damaged, its job finds nothing to do
	a.thread.Add(records.Drop(a.address.EventTable(runID)), records.Unschedule(mark.GetExpiresAt(), a.address.EventsJob(runID)))
}

// DeleteRun forgets a run that has ended, and its events.
func (o *Owner) DeleteRun(ctx context.Context, namespace string, request *pb.DeleteRunRequest) error {
	threadID := request.GetThreadId()
	_, err := call(ctx, o, records.AddressOf(namespace, threadID), func(a *actor) (struct{}, error) {
		if err := checkFilter(request.GetFilter(), threadID, a.info); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, a.deleteRun(threadID, request.GetRunId())
	})
	return err
}

func (a *actor) deleteRun(threadID, runID string) error {
	record, err := a.findRun(runID)
	if record.GetInfo() == nil {
		return cmp.Or(err, fault.NoRun(threadID, runID))
	}
	if record.GetInfo().GetEndedAt() == nil {
		return fault.New(fault.ThreadBusy, "run %s has not ended; cancel it first", runID)
	}
	marks, err := a.thread.Get(a.o.ctx, records.Replays+runID)
	if err != nil {
		return err
	}
	for _, entry := range marks {
		a.dropMarkedEvents(entry)
	}
	for _, key := range []string{records.Replays + runID, records.Runs + runID, records.RunOrder + records.Hex(record.GetOrder())} {
		a.thread.Delete(records.Key(key))
	}
	if info := a.touch(threadID); info.GetRunId() == runID {
		info.RunId = ""
	}
	return nil
}
