package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/access/metafilter"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	assistantPrefix = "a/"
	// MaxAssistantID is the longest id, in bytes.
	MaxAssistantID    = 255
	maxAssistantBytes = 1 << 20
)

func versionPrefix(id string) string { return "v/" + records.AddressOf("", id).Key + "/" }

func versionKey(a *pb.Assistant) string {
	return versionPrefix(a.GetId()) + records.Hex(uint64(a.GetVersion()))
}

func noAssistant(id string) error {
	return fault.New(fault.NotFound, "there is no assistant %.255q", id)
}

func (r *Registry) readAssistant(ctx context.Context, namespace, id string) ([]*pb.Entry, error) {
	if id == "" || len(id) > MaxAssistantID {
		return nil, fault.New(fault.InvalidArgument, "an assistant's id must be 1 to %d bytes", MaxAssistantID)
	}
	return r.db.Get(ctx, shard(namespace), records.AssistantTable, assistantPrefix+id)
}

// Assistant returns the current version of an assistant.
func (r *Registry) Assistant(ctx context.Context, namespace, id string) (*pb.Assistant, error) {
	found, err := records.First[pb.Assistant](r.readAssistant(ctx, namespace, id))
	if found == nil {
		return nil, cmp.Or(err, noAssistant(id))
	}
	return found, nil
}

// replaceAssistant swaps the current version for what change makes of it. Nil stands for none.
func (r *Registry) replaceAssistant(ctx context.Context, namespace, id string, change func(old *pb.Assistant) (*pb.Assistant, error)) (*pb.Assistant, error) {
	for {
		read, err := r.readAssistant(ctx, namespace, id)
		old, err := records.First[pb.Assistant](read, err)
		if err != nil {
			return nil, err
		}
		next, err := change(old)
		if size := proto.Size(next); err == nil && size > maxAssistantBytes {
			err = fault.TooLarge("the assistant", size, maxAssistantBytes)
		}
		if err != nil {
			return nil, err
		}
		commit := &pb.Commit{Guard: records.Guard(records.AssistantTable, assistantPrefix+id, read, nil), Urgent: next == nil}
		if next == nil {
			commit.Mutations = []*pb.Mutation{records.Delete(records.AssistantTable, records.Prefix(versionPrefix(id)))}
		} else if commit.Guard.Next = records.Encode(next); next.GetVersion() > old.GetNewestVersion() {
			commit.Mutations = []*pb.Mutation{records.Put(records.AssistantTable, versionKey(next), commit.Guard.GetNext())}
		}
		if err := r.db.Commit(ctx, shard(namespace), commit); !errors.Is(err, records.ErrRefused) {
			return next, err
		}
	}
}

// nextVersion lays the given fields over old, which may be nil.
func (r *Registry) nextVersion(ctx context.Context, namespace string, old, given *pb.Assistant) (_ *pb.Assistant, err error) {
	next := &pb.Assistant{}
	proto.Merge(next, cmp.Or(old, &pb.Assistant{}))
	proto.Merge(next, given)
	for _, field := range []*[]byte{&next.Config, &next.Context, &next.Metadata} {
		if len(*field) == 0 {
			continue
		}
		if *field, err = jsontext.Clean(*field); err != nil || (*field)[0] != '{' {
			return nil, fault.New(fault.InvalidArgument, "an assistant's config, context and metadata must be JSON objects")
		}
	}
	next.Metadata = jsontext.Object(jsontext.Members(jsontext.Object(slices.Concat(jsontext.Members(old.GetMetadata()), jsontext.Members(next.GetMetadata()))...))...)
	next.Version, next.NewestVersion, next.UpdatedAt = old.GetNewestVersion()+1, old.GetNewestVersion()+1, timestamppb.Now()
	next.CreatedAt = cmp.Or(old.GetCreatedAt(), next.GetUpdatedAt())
	_, err = r.Graph(ctx, namespace, next.GetGraph())
	return next, err
}

// CreateAssistant stores an assistant's first version.
func (r *Registry) CreateAssistant(ctx context.Context, namespace string, given *pb.Assistant) (*pb.Assistant, error) {
	return r.replaceAssistant(ctx, namespace, given.GetId(), func(old *pb.Assistant) (*pb.Assistant, error) {
		if old != nil {
			return nil, fault.New(fault.AlreadyExists, "assistant %q exists already", old.GetId())
		}
		return r.nextVersion(ctx, namespace, nil, given)
	})
}

// UpdateAssistant stores a new version, or makes current the one that is given by number. An
// assistant that the filter does not match counts as not found.
func (r *Registry) UpdateAssistant(ctx context.Context, namespace string, given *pb.Assistant, filter *metafilter.Filter) (*pb.Assistant, error) {
	return r.replaceAssistant(ctx, namespace, given.GetId(), func(old *pb.Assistant) (*pb.Assistant, error) {
		if old == nil || !filter.Matches(old.GetMetadata()) {
			return nil, noAssistant(given.GetId())
		}
		if given.GetVersion() == 0 {
			return r.nextVersion(ctx, namespace, old, given)
		}
		earlier, err := records.First[pb.Assistant](r.db.Get(ctx, shard(namespace), records.AssistantTable, versionKey(given)))
		if earlier == nil {
			return nil, cmp.Or[error](err, fault.New(fault.NotFound, "assistant %q has versions 1 to %d", old.GetId(), old.GetNewestVersion()))
		}
		earlier.NewestVersion, earlier.UpdatedAt = old.GetNewestVersion(), timestamppb.Now()
		return earlier, nil
	})
}

// DeleteAssistant deletes all versions of an assistant that the filter matches.
func (r *Registry) DeleteAssistant(ctx context.Context, namespace, id string, filter *metafilter.Filter) error {
	_, err := r.replaceAssistant(ctx, namespace, id, func(old *pb.Assistant) (*pb.Assistant, error) {
		if old == nil || !filter.Matches(old.GetMetadata()) {
			return nil, noAssistant(id)
		}
		return nil, nil
	})
	return err
}

// Assistants returns a page of assistants, or of one assistant's versions.
func (r *Registry) Assistants(ctx context.Context, namespace string, request *pb.ListAssistantsRequest) (*pb.ListAssistantsResponse, error) {
	prefix, versions := assistantPrefix, request.GetVersionsOf() != ""
	if versions {
		prefix = versionPrefix(request.GetVersionsOf())
	}
	q := records.Query{Shard: shard(namespace), Table: records.AssistantTable, Span: records.Prefix(prefix), Limit: records.PageSize(request.GetLimit()), Reverse: versions}
	if token := request.GetPageToken(); token != "" {
		q = q.Past([]*pb.Entry{{Key: []byte(prefix + token)}})
	}
	entries, more, err := r.db.Page(ctx, q)
	response := &pb.ListAssistantsResponse{}
	if response.Assistants, err = records.All[pb.Assistant](entries, err); more {
		response.NextPageToken = string(entries[len(entries)-1].GetKey()[len(prefix):])
	}
	return response, err
}
