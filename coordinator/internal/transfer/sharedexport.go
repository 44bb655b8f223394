package transfer

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/items"
	"github.com/stepmesh/stepmesh/coordinator/internal/permits"
	"github.com/stepmesh/stepmesh/coordinator/internal/schedules"
	"github.com/stepmesh/stepmesh/coordinator/internal/webhooks"
	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// sharedPartRecords keeps the import of one part short.
const sharedPartRecords = 500

// Shared is where a namespace's graphs, tools, assistants, schedules, limits and long-term store are. Cached results
// are left out of exports, since they can be made again, and so are a project's settings, which its workers declare.
type Shared struct {
	DB        *records.DB
	Items     *items.Store
	Schedules *schedules.Store
	Limits    *permits.Catalog
	// WithSettings keeps what may be secret: the settings of schedules' runs, the webhook secret, and deliveries.
	WithSettings bool
}

// sharedExport gathers records into parts.
type sharedExport struct {
	db           *records.DB
	send         func(*pb.SharedPart) error
	withSettings bool
	// next has not been sent yet, and is of about this many bytes.
	next  []*pb.SharedRecord
	bytes int
}

// Export passes the namespace's shared records to send. Each is as it was at some moment of the call.
func (s Shared) Export(ctx context.Context, namespace string, send func(*pb.SharedPart) error) error {
	type source struct {
		kind pb.SharedKind
		records.Query
	}
	in := func(shard records.Shard, table string, span records.Span) records.Query {
		return records.Query{Shard: shard, Table: table, Span: span, Limit: sharedPartRecords}
	}
	home := records.NamespaceShard(namespace)
	sources := []source{
		{pb.SharedKind_SHARED_KIND_GRAPH, in(home, records.GraphTable, records.AllGraphs())},
		{pb.SharedKind_SHARED_KIND_TOOL, in(home, records.GraphTable, records.AllTools())},
		{pb.SharedKind_SHARED_KIND_ASSISTANT, in(home, records.AssistantTable, records.AllAssistants())},
	}
	if s.WithSettings {
		query := in(home, records.DeliveryTable, records.Key(records.WebhookSecretKey))
		sources = append(sources, source{pb.SharedKind_SHARED_KIND_WEBHOOK_SECRET, query})
	}
	for partition := range uint32(kv.Partitions) {
		shard := records.Shard{Namespace: namespace, Partition: partition}
		query := in(shard, records.ItemTable, records.WholeTable())
		sources = append(sources, source{pb.SharedKind_SHARED_KIND_ITEM, query})
		query.Table = records.ScheduleTable
		sources = append(sources, source{pb.SharedKind_SHARED_KIND_SCHEDULE, query})
		if s.WithSettings {
			query = in(shard, records.DeliveryTable, records.AllDeliveries())
			sources = append(sources, source{pb.SharedKind_SHARED_KIND_DELIVERY, query})
		}
	}
	e := &sharedExport{db: s.DB, send: send, withSettings: s.WithSettings}
	if err := s.Limits.Read(ctx); err != nil {
		return err
	}
	for _, limit := range s.Limits.Of(namespace) {
		entry := &pb.Entry{Key: []byte(limit.GetName()), Value: records.Encode(limit)}
		if err := e.add(&pb.SharedRecord{Kind: pb.SharedKind_SHARED_KIND_LIMIT, Record: entry}); err != nil {
			return err
		}
	}
	for _, from := range sources {
		if err := e.addAll(ctx, from.kind, from.Query); err != nil {
			return err
		}
	}
	return e.flush()
}

func (e *sharedExport) addAll(ctx context.Context, kind pb.SharedKind, query records.Query) error {
	for {
		page, more, err := e.db.Page(ctx, query)
		if err != nil {
			return err
		}
		for _, entry := range page {
			attached, err := e.attachedTo(ctx, kind, query.Shard, entry)
			if err != nil {
				return err
			}
			if kind == pb.SharedKind_SHARED_KIND_DELIVERY && len(attached) == 0 {
				continue
			}
			if err := e.add(&pb.SharedRecord{Kind: kind, Record: entry, Attached: attached}); err != nil {
				return err
			}
		}
		if !more {
			return nil
		}
		query = query.Past(page)
	}
}

// attachedTo checks a record, takes out what it must not show, and reads those that go with it.
func (e *sharedExport) attachedTo(
	ctx context.Context, kind pb.SharedKind, shard records.Shard, entry *pb.Entry,
) ([]*pb.Entry, error) {
	switch kind {
	case pb.SharedKind_SHARED_KIND_GRAPH:
		return e.specsOf(ctx, shard, entry)
	case pb.SharedKind_SHARED_KIND_ASSISTANT:
		assistant, err := records.Decode[pb.Assistant](entry)
		if err != nil {
			return nil, err
		}
		// An update may have come since the record was read.
		versions := records.AssistantVersions(assistant.GetId())
		versions.End = records.AssistantVersionKey(assistant.GetId(), uint64(assistant.GetNewestVersion())+1)
		return e.db.Scan(ctx, shard, records.AssistantTable, versions)
	case pb.SharedKind_SHARED_KIND_SCHEDULE:
		if e.withSettings {
			_, err := records.Decode[recordpb.Schedule](entry)
			return nil, err
		}
		return nil, schedules.Withhold(entry)
	case pb.SharedKind_SHARED_KIND_DELIVERY:
		return webhooks.UndeliveredBody(ctx, e.db, shard, entry)
	case pb.SharedKind_SHARED_KIND_WEBHOOK_SECRET:
		_, err := records.Decode[recordpb.WebhookSecrets](entry)
		return nil, err
	case pb.SharedKind_SHARED_KIND_ITEM:
		item, err := records.Decode[recordpb.Item](entry)
		if item.GetEmbedding().GetCount() == 0 {
			return nil, err
		}
		// If these are a later write's, a search will notice and make them again.
		return e.db.Get(ctx, shard, records.VectorTable, string(entry.GetKey()))
	default:
		_, err := records.Decode[pb.ToolSpec](entry)
		return nil, err
	}
}

func (e *sharedExport) specsOf(ctx context.Context, shard records.Shard, entry *pb.Entry) ([]*pb.Entry, error) {
	graph, err := records.Decode[recordpb.Graph](entry)
	if err != nil {
		return nil, err
	}
	var specs []*pb.Entry
	for _, version := range graph.GetInfo().GetVersions() {
		key := records.SpecKey(graph.GetInfo().GetName(), version.GetVersion())
		found, err := e.db.Get(ctx, shard, records.GraphTable, key)
		if err != nil {
			return nil, err
		}
		specs = append(specs, found...)
	}
	return specs, nil
}

func (e *sharedExport) add(record *pb.SharedRecord) error {
	size := proto.Size(record)
	if e.bytes+size > rpc.BatchBytes || len(e.next) == sharedPartRecords {
		if err := e.flush(); err != nil {
			return err
		}
	}
	e.next = append(e.next, record)
	e.bytes += size
	return nil
}

func (e *sharedExport) flush() error {
	if len(e.next) == 0 {
		return nil
	}
	part := &pb.SharedPart{Records: e.next}
	e.next = nil
	e.bytes = 0
	return e.send(part)
}
