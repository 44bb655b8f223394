package simulation

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestJobsOfALaterReleaseAreLeftAndHideNoOthers(t *testing.T) {
	const later, unknownField = 250, 99
	simulate(t, 1, func(w *world) {
		past := time.Now().Add(-time.Hour).UnixNano()
		unknown := &recordpb.Due{}
		tag := protowire.AppendTag(nil, unknownField, protowire.BytesType)
		unknown.ProtoReflect().SetUnknown(protowire.AppendString(tag, "new"))
		var jobs []*pb.Mutation
		for i := range int64(later) {
			jobs = append(jobs, records.Schedule(past+i, unknown))
		}
		jobs[0].Value[0] = records.NewestFormat + 1
		damaged := records.Schedule(past+later, unknown)
		damaged.Value = slices.Concat(damaged.GetValue(), []byte("damage"))
		known := records.Schedule(past+later+1, &recordpb.Due{Kind: &recordpb.Due_Table{Table: "abandoned"}})
		shard := records.MeshShard()
		if err := w.db.Commit(w.ctx, shard, &pb.Commit{Mutations: append(jobs, damaged, known)}); err != nil {
			t.Fatal(err)
		}

		w.startMesh(1, 0, nil)
		time.Sleep(leaseTime)
		left, err := w.db.Scan(w.ctx, shard, records.DueTable, records.DueBefore(time.Now()))
		if err != nil || len(left) != later || records.DueAt(string(left[later-1].GetKey())) != past+later-1 {
			t.Errorf("%d jobs are left, want the %d of a later release: %v", len(left), later, err)
		}
	})
}
