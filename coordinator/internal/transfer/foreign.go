package transfer

import (
	"bytes"
	"cmp"
	"context"

	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	created   = pb.ImportOutcome_IMPORT_OUTCOME_CREATED
	updated   = pb.ImportOutcome_IMPORT_OUTCOME_UPDATED
	unchanged = pb.ImportOutcome_IMPORT_OUTCOME_UNCHANGED
	diverged  = pb.ImportOutcome_IMPORT_OUTCOME_DIVERGED
	taken     = pb.ImportOutcome_IMPORT_OUTCOME_TAKEN
)

// shownAtOnce is how many checkpoints are read back together.
const shownAtOnce = 100

// ForeignImport builds a thread that another runtime has written. Call Add for its checkpoints, then End and Show, and
// then Outcome or Finish.
type ForeignImport struct {
	*staging
	thread  *pb.ForeignThread
	history *foreignHistory
}

// isAsImported reports whether nothing has changed a foreign thread here. Any run, edit, event or label touches it.
func isAsImported(record *recordpb.Thread) bool {
	return record.GetInfo().GetUpdatedAt().AsTime().UnixNano() == record.GetForeign().GetUpdatedAt()
}

// CheckForeign says what an import would come to, as far as that is known without the thread's checkpoints.
func (s Store) CheckForeign(ctx context.Context, namespace string, thread *pb.ForeignThread) (pb.ImportOutcome, error) {
	outcome, _, err := s.compare(ctx, namespace, thread)
	return outcome, err
}

// compare also gives what is known of an earlier import, or nil.
func (s Store) compare(
	ctx context.Context, namespace string, thread *pb.ForeignThread,
) (pb.ImportOutcome, *recordpb.Foreign, error) {
	if err := validate.ThreadID(thread.GetInfo().GetId()); err != nil {
		return 0, nil, err
	}
	existing, err := s.DB.Thread(records.AddressOf(namespace, thread.GetInfo().GetId())).Info(ctx)
	earlier := existing.GetForeign()
	switch {
	case existing == nil:
		return created, nil, err
	case earlier.GetSource() == "":
		return taken, nil, nil
	case bytes.Equal(earlier.GetFingerprint(), thread.GetFingerprint()):
		return unchanged, earlier, nil
	case !isAsImported(existing):
		return diverged, earlier, nil
	}
	return updated, earlier, nil
}

// NewForeignImport starts an import. Unless it fails, call Close.
func (s Store) NewForeignImport(
	namespace string, thread *pb.ForeignThread, allowed *limits.Limits,
) (*ForeignImport, error) {
	info := thread.GetInfo()
	if err := validate.ThreadID(info.GetId()); err != nil {
		return nil, err
	}
	if thread.GetSource() == "" || len(thread.GetFingerprint()) == 0 {
		return nil, fault.New(fault.InvalidArgument, "a foreign thread needs its source and its fingerprint")
	}
	var check validate.Checker
	check.Size("the source and the fingerprint", len(thread.GetSource())+len(thread.GetFingerprint()), maxForeignText)
	check.Add(validate.Metadata(&info.Metadata))
	check.Add(validate.Retention(info.GetRetention()))
	check.Add(checkTime("the thread's creation", info.GetCreatedAt()))
	check.Add(checkTime("the thread's last change", info.GetUpdatedAt()))
	if check.Err() != nil {
		return nil, check.Err()
	}
	var err error
	info.Metadata, err = validate.MergeMetadata(nil, info.GetMetadata())
	if err != nil {
		return nil, err
	}
	staged := s.newStaging(namespace, info.GetId())
	return &ForeignImport{staging: staged, thread: thread, history: newForeignHistory(staged, allowed)}, nil
}

// Add stages the next checkpoints.
func (i *ForeignImport) Add(ctx context.Context, batch *pb.ForeignCheckpoints) error {
	i.history.graphs.sent = append(i.history.graphs.sent, batch.GetGraphs()...)
	for _, checkpoint := range batch.GetCheckpoints() {
		if err := i.history.add(ctx, checkpoint); err != nil {
			return fault.New(fault.Of(err).GetCode(), "checkpoint %.80q: %v", checkpoint.GetContents().GetAlias(), err)
		}
	}
	return nil
}

// End stages all that is left.
func (i *ForeignImport) End(ctx context.Context, status pb.ThreadStatus) error {
	switch status {
	case pb.ThreadStatus_THREAD_STATUS_IDLE, pb.ThreadStatus_THREAD_STATUS_PAUSED, pb.ThreadStatus_THREAD_STATUS_FAILED:
		i.thread.Info.Status = status
		return i.history.end(ctx)
	default:
		return fault.New(fault.InvalidArgument, "a foreign thread must be idle, paused or failed")
	}
}

// Show reads every namespace's history from the store, as a client will, and passes it to send.
func (i *ForeignImport) Show(ctx context.Context, send func([]*pb.State) error) error {
	for ns := range i.history.newest {
		request := &pb.ListHistoryRequest{CheckpointNs: ns, Limit: shownAtOnce}
		for more := true; more; more = request.GetPageToken() != "" {
			// A reader keeps the values that it has read, so each page has its own.
			page, err := view.ReaderOf(i.history.table, i.history.graphs, i.threadID).History(ctx, request)
			if err != nil {
				return err
			}
			if err := send(page.GetStates()); err != nil {
				return err
			}
			request.PageToken = page.GetNextPageToken()
		}
	}
	return nil
}

// Outcome says what Finish would come to.
func (i *ForeignImport) Outcome(ctx context.Context) (pb.ImportOutcome, error) {
	outcome, _, err := i.outcome(ctx)
	return outcome, err
}

func (i *ForeignImport) outcome(ctx context.Context) (pb.ImportOutcome, *recordpb.Foreign, error) {
	outcome, earlier, err := i.store.compare(ctx, i.address.Namespace, i.thread)
	// One database may be reached under several names, and two databases may both have a thread "1".
	isSame := earlier.GetSource() == i.thread.GetSource() || i.history.steps[earlier.GetHead()] != nil
	if outcome == updated && !isSame {
		return taken, nil, nil
	}
	return outcome, earlier, err
}

// Finish makes the thread appear, if it is new or may take the place of an earlier import. install must give
// fault.AlreadyExists if the thread has changed meanwhile.
func (i *ForeignImport) Finish(ctx context.Context, install Install) (pb.ImportOutcome, error) {
	outcome, earlier, err := i.outcome(ctx)
	if err != nil || outcome != created && outcome != updated {
		return outcome, err
	}
	record := i.newRecord()
	idsBelow := max(i.history.lastID+1, record.GetForeign().GetValuesBelow())
	staged := Staged{Record: record, IDsBelow: idsBelow, Replaces: earlier}
	_, err = i.install(ctx, i.history.graphs.unregistered, staged, install)
	switch {
	case fault.Is(err, fault.AlreadyExists) && earlier != nil:
		return diverged, nil
	case fault.Is(err, fault.AlreadyExists):
		return taken, nil
	}
	return outcome, err
}

func (i *ForeignImport) newRecord() *recordpb.Thread {
	given := i.thread.GetInfo()
	head := cmp.Or(i.history.newest[""], &foreignStep{}).record
	return &recordpb.Thread{
		Info: &pb.Thread{
			Id:        given.GetId(),
			Status:    given.GetStatus(),
			Graph:     head.GetGraph(),
			Version:   head.GetVersion(),
			Metadata:  given.GetMetadata(),
			CreatedAt: given.GetCreatedAt(),
			UpdatedAt: given.GetUpdatedAt(),
			Retention: given.GetRetention(),
		},
		Foreign: &recordpb.Foreign{
			Source:      i.thread.GetSource(),
			Fingerprint: i.thread.GetFingerprint(),
			Head:        head.GetAlias(),
			UpdatedAt:   given.GetUpdatedAt().AsTime().UnixNano(),
			ValuesBelow: i.history.table.NewID(),
		},
	}
}
