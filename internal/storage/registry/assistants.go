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
	// MaxAssistantID is the longest id, in bytes.
	MaxAssistantID    = 255
	maxAssistantBytes = 1 << 20
)

func versionKey(a *pb.Assistant) string {
	return records.AssistantVersionKey(a.GetId(), uint64(a.GetVersion()))
}

func noAssistant(id string) error {
	return fault.New(fault.NotFound, "there is no assistant %.255q", id)
}

func (r *Registry) readAssistant(ctx context.Context, namespace, id string) ([]*pb.Entry, error) {
	if id == "" || len(id) > MaxAssistantID {
		return nil, fault.New(fault.InvalidArgument, "an assistant's id must be 1 to %d bytes", MaxAssistantID)
	}
	return r.db.Get(ctx, records.NamespaceShard(namespace), records.AssistantTable, records.AssistantKey(id))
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
func (r *Registry) replaceAssistant(
	ctx context.Context, namespace, id string, change func(old *pb.Assistant) (*pb.Assistant, error),
) (*pb.Assistant, error) {
	for {
		read, err := r.readAssistant(ctx, namespace, id)
		old, err := records.First[pb.Assistant](read, err)
		if err != nil {
			return nil, err
		}
		next, err := change(old)
		if err != nil {
			return nil, err
		}
		if size := proto.Size(next); size > maxAssistantBytes {
			return nil, fault.TooLarge("the assistant", size, maxAssistantBytes)
		}
		commit := &pb.Commit{Guard: records.Guard(records.AssistantTable, records.AssistantKey(id), read, nil)}
		if next == nil {
			commit.Urgent = true
			commit.Mutations = []*pb.Mutation{records.Delete(records.AssistantTable, records.AssistantVersions(id))}
		} else {
			record := records.Encode(next)
			commit.Guard.Next = record
			if next.GetVersion() > old.GetNewestVersion() {
				commit.Mutations = []*pb.Mutation{records.Put(records.AssistantTable, versionKey(next), record)}
			}
		}
		err = r.commit(ctx, namespace, commit)
		if !errors.Is(err, records.ErrRefused) {
			return next, err
		}
	}
}

// nextVersion lays the given fields over old, which may be nil.
func (r *Registry) nextVersion(
	ctx context.Context, namespace string, old, given *pb.Assistant,
) (_ *pb.Assistant, err error) {
	next := &pb.Assistant{}
	proto.Merge(next, cmp.Or(old, &pb.Assistant{}))
	proto.Merge(next, given)
	for _, field := range []*[]byte{&next.Config, &next.Context, &next.Metadata} {
		if len(*field) == 0 {
			continue
		}
		*field, err = jsontext.Clean(*field)
		if err != nil || (*field)[0] != '{' {
			return nil, fault.New(fault.InvalidArgument,
				"an assistant's config, context and metadata must be JSON objects")
		}
	}
	repeated := jsontext.Object(slices.Concat(jsontext.Members(old.GetMetadata()), jsontext.Members(next.Metadata))...)
	// Members keeps the last value of a key that both have.
	next.Metadata = jsontext.Object(jsontext.Members(repeated)...)
	next.Version = old.GetNewestVersion() + 1
	next.NewestVersion = old.GetNewestVersion() + 1
	next.UpdatedAt = timestamppb.Now()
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
func (r *Registry) UpdateAssistant(
	ctx context.Context, namespace string, given *pb.Assistant, filter *metafilter.Filter,
) (*pb.Assistant, error) {
	return r.replaceAssistant(ctx, namespace, given.GetId(), func(old *pb.Assistant) (*pb.Assistant, error) {
		if old == nil || !filter.Matches(old.GetMetadata()) {
			return nil, noAssistant(given.GetId())
		}
		if given.GetVersion() == 0 {
			return r.nextVersion(ctx, namespace, old, given)
		}
		read, err := r.db.Get(ctx, records.NamespaceShard(namespace), records.AssistantTable, versionKey(given))
		earlier, err := records.First[pb.Assistant](read, err)
		if err != nil {
			return nil, err
		}
		if earlier == nil {
			return nil, fault.New(fault.NotFound,
				"assistant %q has versions 1 to %d", old.GetId(), old.GetNewestVersion())
		}
		earlier.NewestVersion = old.GetNewestVersion()
		earlier.UpdatedAt = timestamppb.Now()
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
func (r *Registry) Assistants(
	ctx context.Context, namespace string, request *pb.ListAssistantsRequest,
) (*pb.ListAssistantsResponse, error) {
	q := records.Query{
		Shard: records.NamespaceShard(namespace),
		Table: records.AssistantTable,
		Span:  records.AllAssistants(),
		Limit: records.PageSize(request.GetLimit()),
	}
	if id := request.GetVersionsOf(); id != "" {
		q.Span = records.AssistantVersions(id)
		q.Reverse = true
	}
	// A page token is what follows this prefix in the page's last key.
	prefix := q.Start
	if token := request.GetPageToken(); token != "" {
		q = q.Past([]*pb.Entry{{Key: []byte(prefix + token)}})
	}
	entries, more, err := r.db.Page(ctx, q)
	response := &pb.ListAssistantsResponse{}
	response.Assistants, err = records.All[pb.Assistant](entries, err)
	if more {
		response.NextPageToken = string(entries[len(entries)-1].GetKey()[len(prefix):])
	}
	return response, err
}
