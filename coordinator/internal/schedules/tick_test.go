package schedules

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/internal/storage/kv/boltkv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// starts notes the idempotency key of each run that a tick asks for.
type starts struct {
	Mesh
	keys []string
}

func (s *starts) StartRun(_ context.Context, request *pb.StartRunRequest) (*pb.StartRunResponse, error) {
	s.keys = append(s.keys, request.GetRun().GetIdempotencyKey())
	return &pb.StartRunResponse{}, nil
}

func TestTheTicksOfAnOutageStartOneRun(t *testing.T) {
	t.Parallel()
	file, err := boltkv.Open(filepath.Join(t.TempDir(), "db"), boltkv.Options{NoSync: true})
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	mesh := &starts{}
	store := &Store{
		DB:       records.NewDB(file),
		Mesh:     mesh,
		CheckRun: func(context.Context, string, *pb.RunRequest) error { return nil },
		Log:      slog.New(slog.DiscardHandler),
	}
	hourly := &pb.Schedule{Id: "s", Expression: "@hourly", Run: &pb.RunRequest{Graph: "g", Input: []byte("{}")}}
	made, err := store.Create(t.Context(), "default", &pb.CreateScheduleRequest{Schedule: hourly})
	if err != nil {
		t.Fatal(err)
	}
	first := made.GetNextTickAt().AsTime()
	store.DB.SkipAhead(time.Until(first) + 5*time.Hour + 30*time.Minute)

	// The second and the third are timers that the sweeper might still hold, and no longer count.
	var known []bool
	for _, at := range []time.Time{first, first, first.Add(time.Hour)} {
		isKnown, err := store.Fire(t.Context(), "default", "s", at.UnixNano())
		if err != nil {
			t.Fatal(err)
		}
		known = append(known, isKnown)
	}
	if len(mesh.keys) != 1 || !slices.Equal(known, []bool{true, false, false}) {
		t.Errorf("the runs are %q, and the timers counted as %v", mesh.keys, known)
	}
	after, err := store.read(t.Context(), "default", "s")
	if next := after.record.GetInfo().GetNextTickAt().AsTime(); err != nil || !next.Equal(first.Add(6*time.Hour)) {
		t.Errorf("the first tick was at %v, and the next is at %v: %v", first, next, err)
	}
}
