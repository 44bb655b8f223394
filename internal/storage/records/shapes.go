package records

import (
	"context"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// SaveShape stores a graph that is not registered, so that it lasts as long as the thread needs it.
func (t *Thread) SaveShape(version string, shape *pb.GraphSpec) {
	t.Add(Put(t.table, shapeKey(version), t.pack(shape, nil)))
}

// Shape returns a stored shape, or nil.
func (t *Thread) Shape(ctx context.Context, version string) (*pb.GraphSpec, error) {
	return First[pb.GraphSpec](t.Get(ctx, shapeKey(version)))
}

func (t *Thread) pruneShapes(ctx context.Context, cut uint64) (bool, error) {
	stored, err := t.Scan(ctx, Prefix(shapes))
	if err != nil || len(stored) == 0 {
		return err == nil, err
	}
	thread, err := t.Info(ctx)
	if err != nil {
		return false, err
	}
	needed := map[string]bool{shapeKey(thread.GetInfo().GetVersion()): true}
	survivors, err := t.survivors(ctx, cut)
	if err != nil {
		return false, err
	}
	for _, record := range survivors {
		needed[shapeKey(record.GetVersion())] = true
		needed[shapeKey(record.GetUnamended().GetVersion())] = true
	}
	for _, entry := range stored {
		if key := string(entry.GetKey()); !needed[key] {
			t.Delete(Key(key))
		}
	}
	return true, nil
}
