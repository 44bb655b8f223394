package items_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// age moves all items, and their expiry jobs, into the past.
func (r *rig) age(by time.Duration) {
	for _, entry := range r.table(records.ItemTable) {
		item, err := records.Decode[recordpb.Item](entry)
		r.must(err)
		job := &recordpb.Due{Namespace: namespace, Kind: &recordpb.Due_Item{Item: dueItem(entry)}}
		expires := item.GetExpiresAt().AsTime()
		item.UpdatedAt = timestamppb.New(item.GetUpdatedAt().AsTime().Add(-by))
		item.ExpiresAt = timestamppb.New(expires.Add(-by))
		r.commit(records.Put(records.ItemTable, string(entry.GetKey()), records.Encode(item)),
			records.Unschedule(expires.UnixNano(), job), records.Schedule(expires.Add(-by).UnixNano(), job))
	}
}

func dueItem(entry *pb.Entry) *recordpb.DueItem {
	return &recordpb.DueItem{Table: records.ItemTable, Key: entry.GetKey()}
}

// hoursLeft does not refresh the item. It is -1 for one that never expires.
func (r *rig) hoursLeft(key string) int {
	at := r.get(key, never).GetExpiresAt()
	if at == nil {
		return -1
	}
	return int(time.Until(at.AsTime()).Round(time.Hour).Hours())
}

func lasting(key, text string, ttl time.Duration) *pb.ItemWrite {
	write := note(key, text)
	write.Ttl = durationpb.New(ttl)
	return write
}

func TestAReadRefreshesWhatItReturns(t *testing.T) {
	r := newRig(t)
	r.serve(textIndex())
	r.put(lasting("a", "rain", 10*time.Hour), lasting("b", "jazz", 10*time.Hour), lasting("c", "nut", 10*time.Hour))
	left := func() [3]int { return [3]int{r.hoursLeft("a"), r.hoursLeft("b"), r.hoursLeft("c")} }
	search := func(query *pb.ItemQuery) {
		_, err := r.Search(t.Context(), namespace, query)
		r.must(err)
	}
	r.embedded()
	r.age(2 * time.Hour)
	updated := r.get("a", never).GetUpdatedAt().AsTime()
	r.storage.full.Store(true)
	r.equal("the time of the last write", r.get("a", unlessOff).GetUpdatedAt().AsTime(), updated)
	r.storage.full.Store(false)
	r.equal("after a get", left(), [3]int{10, 8, 8})
	r.age(2 * time.Hour)
	search(&pb.ItemQuery{Offset: 1, Limit: 1, Refresh: unlessOff})
	r.equal("after a listing", left(), [3]int{8, 10, 6})
	search(&pb.ItemQuery{Query: "nut", Limit: 1, Refresh: unlessOff})
	search(&pb.ItemQuery{Query: "nut", Refresh: unsaid})
	r.equal("after a search by meaning", left(), [3]int{8, 10, 10})
	r.equal("expiry jobs", len(r.table(records.DueTable)), 3)
	r.search(r.another(), about("nut"))
	r.equal("embedded again", r.embedded(), "[]")
}

func TestANamespaceHasDefaultsForLifetimes(t *testing.T) {
	r := newRig(t)
	r.serve(&pb.StoreSettings{DefaultTtl: durationpb.New(5 * time.Hour), RefreshOnRead: new(false)})
	r.put(note("default", ""), lasting("own", "", 9*time.Hour))
	r.age(2 * time.Hour)
	r.put(lasting("kept", "", 0))
	r.get("default", unlessOff)
	r.get("own", always)
	r.equal("hours left", [3]int{r.hoursLeft("default"), r.hoursLeft("own"), r.hoursLeft("kept")}, [3]int{3, 9, -1})
}

func TestAnItemThatHasOnlyItsTimesIsEmbeddedAndRefreshed(t *testing.T) {
	r := newRig(t)
	written := time.Now().Add(-4 * time.Hour)
	r.commit(records.Put(records.ItemTable, "memories\x02\x01old", records.Encode(&pb.Item{
		Path: folder, Key: "old", Value: []byte(`{"text":"nut"}`), CreatedAt: timestamppb.New(written),
		UpdatedAt: timestamppb.New(written), ExpiresAt: timestamppb.New(written.Add(10 * time.Hour)),
	})))
	r.equal("hours left", r.hoursLeft("old"), 6)
	settings := textIndex()
	settings.RefreshOnRead = new(true)
	r.serve(settings)
	for range 2 {
		r.equal("found", r.search(r.Store, about("nut")), "old=1.00")
		r.equal("hours left after a search", r.hoursLeft("old"), 10)
		r.age(3 * time.Hour)
	}
}

func TestVectorsGoWithTheirItem(t *testing.T) {
	r := newRig(t)
	r.serve(textIndex())
	r.put(lasting("expired", "nut", time.Hour), lasting("deleted", "nut", 9*time.Hour))
	r.put(lasting("hidden", "nut", 9*time.Hour))
	r.age(2 * time.Hour)
	hidden := note("hidden", "nut")
	hidden.Index = &pb.ItemIndex{}
	r.put(hidden)
	r.must(r.Delete(t.Context(), namespace, &pb.ItemKey{Path: folder, Key: "deleted"}))
	r.equal("found", r.search(r.Store, about("nut")), "hidden")
	for _, entry := range r.table(records.ItemTable) {
		r.must(r.Expire(t.Context(), shard, dueItem(entry)))
	}
	r.equal("items", len(r.table(records.ItemTable)), 1)
	r.equal("vectors", len(r.table(records.VectorTable)), 0)
	r.equal("expiry jobs", len(r.table(records.DueTable)), 0)
}
