package draft

import (
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const maxJournalKey = 4 << 10

// PutJournal writes a worker's own entries. One with no value is deleted.
func (t *Thread) PutJournal(journal *pb.Journal) error {
	for _, entry := range journal.GetEntries() {
		if len(entry.GetKey()) > maxJournalKey {
			return fault.TooLarge("a journal key", len(entry.GetKey()), maxJournalKey)
		}
	}
	for _, entry := range journal.GetEntries() {
		key := records.JournalKey(entry.GetKey())
		if len(entry.GetValue()) == 0 {
			t.table.Delete(records.Key(key))
		} else {
			t.table.Put(key, entry)
		}
	}
	return nil
}

// ListJournal answers with a page of entries, last first. The page ends before the entry that takes it past maxBytes.
func (t *Thread) ListJournal(query *pb.JournalQuery, maxBytes int) *pb.Reply {
	span := records.JournalSpan(query)
	limit := records.PageSize(query.GetLimit())
	entries, err := records.All[pb.JournalEntry](t.table.Range(t.ctx, span, limit, records.Descending))
	if err != nil {
		return machine.ErrorReply(err)
	}
	size := 0
	for i, entry := range entries {
		size += len(entry.GetValue())
		if size > maxBytes && i > 0 {
			entries = entries[:i]
			break
		}
	}
	return &pb.Reply{Kind: &pb.Reply_Journal{Journal: &pb.Journal{Entries: entries}}}
}
