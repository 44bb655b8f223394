package records_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var address = records.AddressOf("default", "thread")

func commit(t *testing.T, db *records.DB, thread *records.Thread) {
	t.Helper()
	if err := db.Commit(t.Context(), address.Shard(), &pb.Commit{Mutations: thread.Take()}); err != nil {
		t.Fatal(err)
	}
}

func TestTheRecordFormat(t *testing.T) {
	record := records.Encode(&recordpb.Fence{Owner: "o", Epoch: 2})
	got := hex.EncodeToString(record[:1]) + hex.EncodeToString(record[5:])
	want := "010a016f1002"
	if got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	for i := range record {
		flipped := bytes.Clone(record)
		flipped[i] ^= 2
		if _, err := records.Decode[recordpb.Fence](&pb.Entry{Value: flipped}); !fault.Is(err, fault.CorruptRecord) {
			t.Errorf("a flipped bit in byte %d gave %v", i, err)
		}
	}
}

func TestPackedRecordsOfEverySizeComeBack(t *testing.T) {
	// Around the largest that is packed, the message's own framing decides.
	for _, size := range []int{0, 500, 600, 100_000, 512<<10 - 5, 512<<10 - 4, 512<<10 - 3, 2 << 20} {
		event := &pb.Event{Data: bytes.Repeat([]byte("a"), size)}
		record := records.EncodePacked(event, nil)
		got, err := records.Decode[pb.Event](&pb.Entry{Value: record})
		if err != nil || !proto.Equal(got, event) {
			t.Errorf("a message of %d bytes came back with %d, and %v", size, len(got.GetData()), err)
		}
		if size == 100_000 && len(record) > 100 {
			t.Errorf("one letter, %d times, takes %d bytes", size, len(record))
		}
	}
}

// Random branching histories are saved, rolled back and pruned. Whatever is left must load
// exactly, in a process with nothing cached, and no value may be left that nothing needs.
func TestHistoriesSurviveRollbackAndPruning(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			store := kvtest.NewMemory()
			db := records.NewDB(store)
			thread := db.Thread(address)
			var ids []uint64
			texts := map[uint64]string{}
			load := func(thread *records.Thread, id uint64) *value.Value {
				record, err := thread.Checkpoint(t.Context(), "", id)
				if err != nil || record == nil {
					t.Fatalf("checkpoint %d: %v", id, err)
				}
				c, err := thread.Loader().Checkpoint(t.Context(), record)
				if err != nil || string(c.Values["x"].Bytes()) != texts[id] {
					t.Fatalf("checkpoint %d did not load as it was saved: %v", id, err)
				}
				return c.Values["x"]
			}
			step := func() {
				v := value.New([]byte("[]"))
				if len(ids) > 0 {
					v = load(thread, ids[len(ids)-1-random.IntN(min(len(ids), 3))])
				}
				item := fmt.Appendf(nil, "%q", strings.Repeat(fmt.Sprint(random.Int()), 1+random.IntN(30)))
				if _, rest, found := bytes.Cut(v.Bytes(), []byte(",")); found && random.IntN(3) == 0 {
					v = value.New(slices.Concat([]byte("["), rest)).After(v)
				} else {
					v = v.Extend(item)
				}
				id := thread.NewID()
				ids = append(ids, id)
				texts[id] = string(v.Bytes())
				thread.SaveCheckpoint("", &recordpb.Checkpoint{Id: id}, &superstep.Checkpoint{
					Values: superstep.Values{"x": v},
				})
			}
			keys := func() (keys []string) {
				entries, _ := thread.Scan(t.Context(), records.Prefix(""))
				for _, entry := range entries {
					keys = append(keys, string(entry.GetKey()))
				}
				return keys
			}
			prune := func(keep int) {
				commit(t, db, thread)
				ids = ids[max(0, len(ids)-keep):]
				for done := false; !done; commit(t, db, thread) {
					var err error
					done, err = thread.Prune(t.Context(), ids[0])
					if err != nil {
						t.Fatal(err)
					}
				}
			}
			for range 8 {
				for range 1 + random.IntN(15) {
					step()
				}
				kept := len(ids)
				before := keys()
				startID := thread.NewID()
				for range random.IntN(6) {
					step()
				}
				if err := thread.RollBack(t.Context(), startID, ids[kept-1]); err != nil {
					t.Fatal(err)
				}
				ids = ids[:kept]
				if !slices.Equal(keys(), before) {
					t.Fatalf("a rollback left %q, not %q", keys(), before)
				}
				prune(1 + random.IntN(20))
				for _, id := range ids {
					load(records.NewDB(store).Thread(address), id)
				}
			}
			prune(1)
			if len(keys()) > 2 {
				t.Errorf("one checkpoint is left, with the keys %q", keys())
			}
		})
	}
}

// seal makes a record of any bytes, so that fuzzing gets past the checksum.
func seal(body []byte) []byte {
	checksum := crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli))
	return append(binary.BigEndian.AppendUint32([]byte{1}, checksum), body...)
}

func FuzzStoredRecords(f *testing.F) {
	encode := func(m proto.Message) []byte { return records.Encode(m)[5:] }
	f.Add(
		encode(&recordpb.Checkpoint{
			Id:     1,
			Values: []*recordpb.Value{{Name: "x", Chain: 2, Version: 3}, {Name: "y", Inline: []byte("1")}},
		}),
		encode(&recordpb.Blob{Full: []byte("[1]")}),
		encode(&recordpb.Blob{Base: 2, Delta: &pb.Delta{Edits: []*pb.Edit{{Length: 2, Insert: []byte(",2]")}}}}),
		encode(&recordpb.Task{
			Status: recordpb.TaskStatus_TASK_STATUS_DONE,
			Update: &pb.Update{Writes: []*pb.Write{{Channel: "x", Value: []byte("[3]")}}},
		}),
	)
	f.Add(
		encode(&recordpb.Checkpoint{
			Id:     1,
			Values: []*recordpb.Value{{Name: "x", Chain: 2, Version: 3}, {Name: "empty"}},
		}),
		encode(&recordpb.Blob{Base: 3}),
		encode(&recordpb.Blob{Base: 2}),
		encode(&recordpb.Task{
			Status: recordpb.TaskStatus_TASK_STATUS_DONE,
			Update: &pb.Update{Writes: []*pb.Write{{Channel: "x"}}},
		}),
	)
	f.Fuzz(func(t *testing.T, checkpoint, full, delta, task []byte) {
		db := records.NewDB(kvtest.NewMemory())
		thread := db.Thread(address)
		one := records.Hex(1)
		two := records.Hex(2)
		three := records.Hex(3)
		for key, body := range map[string][]byte{
			"c/" + one:                       checkpoint,
			"v/" + two + "/" + two:           full,
			"v/" + two + "/" + three:         delta,
			"p/" + one + "/" + one + "/task": task,
		} {
			_, _ = records.Verify(&pb.Entry{Key: []byte(key), Value: seal(body)})
			thread.Add(records.Put(address.Table(), key, seal(body)))
		}
		commit(t, db, thread)
		expect := func(err error) bool {
			if err != nil && !fault.Is(err, fault.CorruptRecord) {
				t.Fatalf("got %v, which is not CORRUPT_RECORD", err)
			}
			return err == nil
		}
		if record, err := thread.Checkpoint(t.Context(), "", 0); expect(err) {
			_, err = thread.Loader().Checkpoint(t.Context(), record)
			expect(err)
		}
		if pending, err := thread.Pending(t.Context(), 1, 1); expect(err) {
			records.ResultOf("node", "task", pending.Tasks["task"])
		}
		_, err := thread.Prune(t.Context(), 1)
		expect(err)
	})
}
