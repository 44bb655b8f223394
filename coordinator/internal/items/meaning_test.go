package items_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestItemsComeInOrderOfTheirBestScore(t *testing.T) {
	r := newRig(t)
	r.serve(textIndex())
	hidden := note("hidden", "jazz")
	own := note("own", "rain")
	hidden.Index = &pb.ItemIndex{}
	own.Value = []byte(`{"text":"rain","tags":["nut","jazz jazz","nut"]}`)
	own.Index = &pb.ItemIndex{Fields: []string{"tags[*]"}}
	blank := &pb.ItemWrite{Path: folder, Key: "blank", Value: []byte(`{}`)}
	r.put(hidden, note("mixed", "jazz rain"), own, blank, note("zero", "silence"), note("a-twin", "jazz rain"))
	r.put(&pb.ItemWrite{Path: []string{"elsewhere"}, Key: "far", Value: []byte(`{"text":"jazz jazz nut"}`)})
	r.equal("embedded", r.embedded(), `[["jazz rain" "nut" "jazz jazz" "silence"] ["jazz jazz nut"]]`)

	const all = "own=1.00 mixed=0.71 a-twin=0.71 zero=0.00 hidden blank"
	r.equal("all", r.search(r.Store, about("jazz")), all)
	r.equal("on a coordinator with nothing cached", r.search(r.another(), about("jazz")), all)
	r.equal("a page at a time", r.search(r.Store, &pb.ItemQuery{PathPrefix: folder, Query: "jazz", Limit: 1}), all)
	r.equal("from an offset", r.search(r.Store, &pb.ItemQuery{PathPrefix: folder, Query: "jazz", Offset: 3, Limit: 2}),
		"zero=0.00 hidden blank")
	r.equal("past the end", r.search(r.Store, &pb.ItemQuery{Query: "jazz", Offset: math.MaxUint32}), "")
	filtered := &pb.ItemQuery{Query: "jazz", Filter: []byte(`{"text":{"$lt":"k"}}`)}
	r.equal("filtered, under no path", r.search(r.Store, filtered), "far=0.89 mixed=0.71 a-twin=0.71 hidden")
	r.equal("without a query", r.search(r.Store, about("")), "a-twin blank hidden mixed own zero")
	r.equal("embedded by searches", r.embedded(), "[]")
}

func TestSearchesReadPastOneBatch(t *testing.T) {
	r := newRig(t)
	r.serve(textIndex())
	var writes []*pb.ItemWrite
	for i := range 2500 {
		writes = append(writes, note(fmt.Sprintf("%04d", i), "rain"))
	}
	writes[2499] = note("2499", "nut")
	writes[1200] = note("1200", "nut rain")
	for part := range slices.Chunk(writes, 1000) {
		r.put(part...)
	}
	for _, prefix := range [][]string{folder, nil} {
		page, err := r.another().Search(t.Context(), namespace, &pb.ItemQuery{
			PathPrefix: prefix,
			Query:      "nut",
			Limit:      3,
		})
		r.must(err)
		found := page.GetItems()
		r.equal("best", found[0].GetKey()+" "+found[1].GetKey()+" "+found[2].GetKey(), "2499 1200 0000")
	}
	// One call reads 2,000 items, so the rest of this offset travels in the page token.
	r.equal("listed", r.search(r.Store, &pb.ItemQuery{PathPrefix: folder, Offset: 2498}), "2498 2499")
}

func TestStoredItemsAreEmbeddedOnceForEachIndex(t *testing.T) {
	r := newRig(t)
	own := note("own", "jazz")
	own.Index = &pb.ItemIndex{Fields: []string{"text"}}
	r.put(note("a", "rain"), own, note("z", "nut"))
	written := r.get("z", never)

	settings := textIndex()
	stop := r.serve(settings)
	for _, want := range []string{`[["rain" "jazz" "nut"]]`, "[]"} {
		r.equal("found", r.search(r.another(), about("nut")), "z=1.00 a=0.00 own=0.00")
		r.equal("embedded", r.embedded(), want)
	}
	r.equal("the item, once embedded", r.get("z", never).String(), written.String())
	stop()

	settings = textIndex()
	settings.Index.Embedder = "better words"
	stop = r.serve(settings)
	r.search(r.Store, about("nut"))
	r.equal("for another embedder", r.embedded(), `[["rain" "jazz" "nut"]]`)
	stop()

	r.serve(&pb.StoreSettings{
		Index: &pb.StoreIndex{Dimensions: 3, Embedder: "better words", Fields: []string{"title"}},
	})
	r.equal("for other fields", r.search(r.Store, about("jazz")), "own=1.00 a z")
	r.equal("embedded for other fields", r.embedded(), "[]")
	r.equal("vectors that are left", len(r.table(records.VectorTable)), 1)
}

func TestAQueryThatCannotBeServedIsRefused(t *testing.T) {
	r := newRig(t)
	search := func(text string) error {
		_, err := r.Search(t.Context(), namespace, about(text))
		return err
	}
	r.refused(search("nut"), fault.InvalidArgument, "no index")
	stop := r.serve(textIndex())
	r.refused(search("FAIL"), fault.EmbeddingFailed, "failed to embed")
	r.refused(search("SHORT"), fault.EmbeddingFailed, "2 dimensions, and the store's index is set up for 3")
	r.refused(search("NAN"), fault.EmbeddingFailed, "NaN")
	_, err := r.Search(t.Context(), namespace, &pb.ItemQuery{Query: "nut", PageToken: "YQ"})
	r.refused(err, fault.InvalidArgument, "page token")
	stop()
	r.refused(search("nut"), fault.EmbeddingFailed, "no worker is up")
}

func TestAPutThatCannotBeEmbeddedChangesNothing(t *testing.T) {
	r := newRig(t)
	r.serve(textIndex())
	r.put(note("a", "nut"))
	for _, text := range []string{"FAIL", "SHORT", "NAN"} {
		r.refused(r.Put(t.Context(), namespace, note("b", "rain"), note("a", text)), fault.EmbeddingFailed, "embed")
	}
	many := note("a", strings.Repeat("x", 20_000))
	many.Index = &pb.ItemIndex{Fields: slices.Repeat([]string{"text"}, 100)}
	r.refused(r.Put(t.Context(), namespace, many), fault.LimitExceeded, "text to embed")
	many.Index.Fields = append(many.Index.Fields, "text")
	r.refused(r.Put(t.Context(), namespace, many), fault.LimitExceeded, "101 field paths")
	r.equal("found", r.search(r.Store, about("nut")), "a=1.00")
}

func TestAPutWithNoWorkerUpIsEmbeddedLater(t *testing.T) {
	r := newRig(t)
	stop := r.serve(textIndex())
	r.put(note("a", "rain"))
	stop()
	r.put(note("a", "nut"))
	r.equal("vectors of the old value", len(r.table(records.VectorTable)), 0)
	r.serve(textIndex())
	r.equal("found", r.search(r.Store, about("nut")), "a=1.00")
}

func TestASearchNamesTheItemThatItCannotEmbed(t *testing.T) {
	r := newRig(t)
	r.put(note("a", "nut"), note("b", "rain"), note("c", "FAIL at length"), note("d", "jazz"))
	r.serve(textIndex())
	_, err := r.Search(t.Context(), namespace, about("nut"))
	r.refused(err, fault.EmbeddingFailed, `item "c" in ["memories"]`)
	r.embedded()
	short := &pb.ItemQuery{PathPrefix: folder, Query: "nut", Filter: []byte(`{"length":{"$lt":5}}`)}
	r.equal("with a filter that leaves it out", r.search(r.Store, short), "a=1.00 b=0.00 d=0.00")
	r.equal("embedded after the failure", r.embedded(), `[["jazz"]]`)
}

func TestASearchDoesNotUndoAWriteThatOvertakesIt(t *testing.T) {
	r := newRig(t)
	r.put(note("changed", "rain"), note("deleted", "rain"))
	r.serve(textIndex())
	other := r.another()
	r.whileEmbedding(func() {
		r.equal("put", other.Put(t.Context(), namespace, note("changed", "nut")), nil)
		r.equal("delete", other.Delete(t.Context(), namespace, &pb.ItemKey{Path: folder, Key: "deleted"}), nil)
	})
	r.equal("meanwhile", r.search(r.Store, about("nut")), "changed=1.00")
	r.equal("afterwards", r.search(r.another(), about("nut")), "changed=1.00")
	r.equal("vectors", len(r.table(records.VectorTable)), 1)
}

func TestAScoreIsAlwaysThatOfTheValueBesideIt(t *testing.T) {
	r := newRig(t)
	r.serve(textIndex())
	r.put(note("k", "nut"))
	var group sync.WaitGroup
	for writer := range 3 {
		s := r.another()
		group.Go(func() {
			for i := range 100 {
				r.equal("put", s.Put(t.Context(), namespace, note("k", "nut"+strings.Repeat(" rain", 3*i+writer))), nil)
			}
		})
		group.Go(func() {
			for range 100 {
				page, err := s.Search(t.Context(), namespace, about("nut"))
				if len(page.GetItems()) != 1 {
					t.Errorf("got %v and %v, want the item", page, err)
					return
				}
				item := page.GetItems()[0]
				rains := float64(strings.Count(string(item.GetValue()), "rain"))
				if want := 1 / math.Hypot(1, rains); math.Abs(item.GetScore()-want) > 1e-9 {
					t.Errorf("a value with %v rains scored %v, want %v", rains, item.GetScore(), want)
				}
			}
		})
	}
	group.Wait()
	r.embedded()
	r.search(r.another(), about("nut"))
	r.equal("embedded once the writes had ended", r.embedded(), "[]")
}

func TestDamagedVectorsAreMadeAgain(t *testing.T) {
	r := newRig(t)
	r.serve(textIndex())
	r.put(note("a", "nut"))
	r.commit(records.Put(records.VectorTable, string(r.table(records.VectorTable)[0].GetKey()), []byte("junk")))
	r.embedded()
	for _, want := range []string{`[["nut"]]`, "[]"} {
		r.equal("found", r.search(r.another(), about("nut")), "a=1.00")
		r.equal("embedded", r.embedded(), want)
	}
}

func TestAFullStoreIsSearchedAndARepeatedPutEmbeddedOnce(t *testing.T) {
	r := newRig(t)
	r.put(note("old", "rain"))
	r.serve(textIndex())
	r.storage.full.Store(true)
	for range 3 {
		r.refused(r.Put(t.Context(), namespace, note("new", "nut")), fault.StoreFull, "full")
	}
	r.equal("embedded", r.embedded(), `[["nut"]]`)
	r.equal("found while full", r.search(r.Store, about("rain")), "old=1.00")
	r.storage.full.Store(false)
	r.put(note("new", "nut"))
	r.equal("found", r.search(r.another(), about("nut")), "new=1.00 old=0.00")
}
