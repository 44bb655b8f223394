package transfer

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/coordinator/internal/webhooks"
	"github.com/stepmesh/stepmesh/internal/engine/route"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// importsAtOnce is how many records of a part are committed at a time.
const importsAtOnce = 32

var errMisplaced = errors.New("it does not match its key")

// addition is the commit that adds a shared record, unless its name is taken.
type addition struct {
	shard  records.Shard
	commit *pb.Commit
	// limit is set instead for a limit, which has no record of its own.
	limit *pb.Limit
}

// Import adds the records of a part, and counts those whose names are taken by others. It adds none unless all are
// sound. Repeating it does no harm.
func (s Shared) Import(ctx context.Context, namespace string, part *pb.SharedPart) (skipped int, err error) {
	additions := make([]addition, len(part.GetRecords()))
	for i, record := range part.GetRecords() {
		additions[i], err = s.additionOf(namespace, record)
		if err != nil {
			return 0, fault.New(fault.InvalidArgument,
				"the export's record %.100q is damaged or from a newer release: %v", record.GetRecord().GetKey(), err)
		}
	}
	var taken atomic.Int64
	var group errgroup.Group
	group.SetLimit(importsAtOnce)
	for _, a := range additions {
		group.Go(func() error {
			err := s.add(ctx, namespace, a)
			if errors.Is(err, records.ErrRefused) {
				taken.Add(1)
				return nil
			}
			return err
		})
	}
	err = group.Wait()
	return int(taken.Load()), err
}

// add gives records.ErrRefused if the name is taken.
func (s Shared) add(ctx context.Context, namespace string, a addition) error {
	if a.limit == nil {
		return s.DB.Commit(ctx, a.shard, a.commit)
	}
	added, err := s.Limits.Add(ctx, namespace, a.limit)
	if err == nil && !added {
		return records.ErrRefused
	}
	return err
}

func (s Shared) additionOf(namespace string, shared *pb.SharedRecord) (a addition, err error) {
	if shared.GetRecord() == nil {
		return a, errors.New("it is empty")
	}
	a.shard = records.NamespaceShard(namespace)
	switch shared.GetKind() {
	case pb.SharedKind_SHARED_KIND_GRAPH:
		a.commit, err = graphAddition(shared)
	case pb.SharedKind_SHARED_KIND_TOOL:
		a.commit, err = toolAddition(shared.GetRecord())
	case pb.SharedKind_SHARED_KIND_ASSISTANT:
		a.commit, err = assistantAddition(shared)
	case pb.SharedKind_SHARED_KIND_ITEM:
		a.shard, a.commit, err = s.Items.Addition(namespace, shared.GetRecord(), shared.GetAttached())
	case pb.SharedKind_SHARED_KIND_SCHEDULE:
		a.shard, a.commit, err = s.Schedules.Addition(namespace, shared.GetRecord())
	case pb.SharedKind_SHARED_KIND_WEBHOOK_SECRET:
		a.commit, err = webhooks.SecretAddition(shared.GetRecord())
	case pb.SharedKind_SHARED_KIND_DELIVERY:
		a.shard, a.commit, err = webhooks.DeliveryAddition(namespace, shared)
	case pb.SharedKind_SHARED_KIND_LIMIT:
		a.limit, err = records.Decode[pb.Limit](shared.GetRecord())
		if err == nil {
			err = validate.Limit(a.limit)
		}
	default:
		err = errors.New("it is of no known kind")
	}
	return a, err
}

// unlessTaken stores a record and those attached to it, if the record has the given key and that is free.
func unlessTaken(table, key string, record *pb.Entry, attached []*pb.Entry) (*pb.Commit, error) {
	if string(record.GetKey()) != key {
		return nil, errMisplaced
	}
	commit := &pb.Commit{Guard: records.Guard(table, key, nil, record.GetValue())}
	for _, entry := range attached {
		commit.Mutations = append(commit.Mutations, records.Put(table, string(entry.GetKey()), entry.GetValue()))
	}
	return commit, nil
}

func graphAddition(shared *pb.SharedRecord) (*pb.Commit, error) {
	graph, err := records.Decode[recordpb.Graph](shared.GetRecord())
	if err != nil {
		return nil, err
	}
	info := graph.GetInfo()
	var versions []string
	for _, entry := range shared.GetAttached() {
		version, err := checkSpec(info.GetName(), entry)
		if err != nil {
			return nil, err
		}
		versions = append(versions, version)
	}
	lacksSpec := func(v *pb.GraphVersion) bool { return !slices.Contains(versions, v.GetVersion()) }
	if len(versions) == 0 || slices.ContainsFunc(info.GetVersions(), lacksSpec) {
		return nil, errors.New("it lacks the spec of a version")
	}
	// Since when a version has had no worker is the other mesh's affair.
	record := &pb.Entry{Key: shared.GetRecord().GetKey(), Value: records.Encode(&recordpb.Graph{Info: info})}
	return unlessTaken(records.GraphTable, records.GraphKey(info.GetName()), record, shared.GetAttached())
}

// checkSpec makes the checks that registering a spec does, and gives its version.
func checkSpec(graph string, entry *pb.Entry) (version string, err error) {
	s, err := records.Decode[pb.GraphSpec](entry)
	if err != nil {
		return "", err
	}
	g, err := spec.Compile(s)
	if err != nil {
		return "", err
	}
	if g.Name != graph || string(entry.GetKey()) != records.SpecKey(graph, g.Version) {
		return "", errMisplaced
	}
	return g.Version, route.CheckGraph(s)
}

func toolAddition(record *pb.Entry) (*pb.Commit, error) {
	tool, err := records.Decode[pb.ToolSpec](record)
	if err != nil {
		return nil, err
	}
	if _, err := spec.CompileTool(tool); err != nil {
		return nil, err
	}
	return unlessTaken(records.GraphTable, records.ToolKey(tool.GetName()), record, nil)
}

func assistantAddition(shared *pb.SharedRecord) (*pb.Commit, error) {
	current, err := records.Decode[pb.Assistant](shared.GetRecord())
	if err != nil {
		return nil, err
	}
	id := current.GetId()
	if id == "" || len(id) > registry.MaxAssistantID {
		return nil, errMisplaced
	}
	for _, entry := range shared.GetAttached() {
		version, err := records.Decode[pb.Assistant](entry)
		if err != nil {
			return nil, err
		}
		key := records.AssistantVersionKey(id, uint64(version.GetVersion()))
		if version.GetId() != id || string(entry.GetKey()) != key {
			return nil, errMisplaced
		}
	}
	return unlessTaken(records.AssistantTable, records.AssistantKey(id), shared.GetRecord(), shared.GetAttached())
}
