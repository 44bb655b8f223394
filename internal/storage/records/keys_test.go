package records

import (
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Released stores hold these keys, so none of them may change.
func TestTheKeyLayout(t *testing.T) {
	// The start of the SHA-256 of "abc".
	const hash = "ba7816bf8f01cfea414140de5dae2223"
	const nested = "child:00000000-0000-0007-8000-000000000000"
	address := AddressOf("shop", "abc")
	journal := JournalSpan(&pb.JournalQuery{Prefix: "a", Before: "ab"})
	for _, c := range []struct{ got, want string }{
		{address.Table(), "t." + hash},
		{RunKey("id"), "r/id"},
		{RunOrderKey(10), "o/000000000000000a"},
		{RunQueueKey(10), "q/000000000000000a"},
		{ReplayKey("id"), "x/id"},
		{ParseReplayKey("x/id"), "id"},
		{journal.Start + " " + journal.End, "j/a j/ab"},
		{checkpointKey("", 1), "c/0000000000000001"},
		{checkpointKey(nested, 1), "n/0000000000000007/" + hashOf(nested)[:24] + "/0000000000000001"},
		{checkpointKey("abc", 1), "l/" + hash[:24] + "/0000000000000001"},
		{blobKey(1, 2), "v/0000000000000001/0000000000000002"},
		{taskKey(1, 2, "id"), "p/0000000000000001/0000000000000002/id"},
		{settingsKey(1), "k/0000000000000001"},
		{shapeKey("v1"), "s/v1"},
		{address.EventTable("id"), "e." + hash + ".id"},
		{EventKey(1), "0000000000000001"},
		{address.indexKey(term(graphTerm, "abc"), time.Unix(0, 1)), "g" + hash[:16] + "/fffffffffffffffe/" + hash},
		{address.ActiveKey("owner"), "owner/shop/" + hash},
		{ActiveUnder("owner").Start, "owner/"},
		{dueKey(1, address.EventsJob("id")), "0000000000000001/" + hashOf("shop/"+hash+"id")},
		{DueBefore(time.Unix(0, 2)).End, "0000000000000002"},
		{ProjectKey("shop"), "p/shop"},
		{GuardedKey("shop"), "g/shop"},
		{GraphKey("chat"), "g/chat"},
		{SpecKey("chat", "v1"), "s/v1/chat"},
		{ToolKey("pay"), "t/pay"},
		{AssistantKey("abc"), "a/abc"},
		{AssistantVersionKey("abc", 2), "v/" + hash + "/0000000000000002"},
		{ItemKey([]string{"a", "b\x02"}, "name"), "a\x02b\x03c\x02\x01name"},
		{CacheKey("abc"), hash},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
	for _, shard := range []Shard{address.Shard(), ItemShard("shop", []string{"abc", "x"}), CacheShard("shop", "abc")} {
		if want := (Shard{"shop", 0xba % 64}); shard != want {
			t.Errorf("got %v, want %v", shard, want)
		}
	}
	if at := DueAt(dueKey(7, &recordpb.Due{})); at != 7 {
		t.Errorf("a job for 7 is due at %d", at)
	}
}
