package worker

import (
	"fmt"
	"maps"
	"strings"

	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// cachedValues holds the latest value of a thread's channels, by subgraph path and name. It never
// changes, so a claim can rely on the versions that it named.
type cachedValues map[string]*value.Value

func (c cachedValues) versions() []uint64 {
	var versions []uint64
	for _, v := range c {
		versions = append(versions, v.Place().Version)
	}
	return versions
}

func (c cachedValues) find(version uint64) *value.Value {
	for _, v := range c {
		if v.Place().Version == version {
			return v
		}
	}
	return nil
}

// resolve builds a task's state from what was sent and what was cached, and caches the result.
func (w *Worker) resolve(thread string, grant *pb.Task, cached cachedValues) (superstep.Values, error) {
	values := make(superstep.Values, len(grant.GetState()))
	var fresh cachedValues
	for _, sent := range grant.GetState() {
		v, err := rebuild(sent, cached)
		if err != nil {
			return nil, fmt.Errorf("channel %q: %w", sent.GetChannel(), err)
		}
		values[sent.GetChannel()] = v
		if sent.GetVersion() != 0 && v.Place().Version == 0 {
			v.Label(sent.GetVersion())
			if fresh == nil {
				fresh = cachedValues{}
				maps.Copy(fresh, cached)
			}
			fresh[strings.Join(grant.GetPath(), "|")+":"+sent.GetChannel()] = v
		}
	}
	if fresh != nil {
		size := 0
		for _, v := range fresh {
			size += v.Footprint() + v.Len() + 512 // a list may be kept decoded as well
		}
		w.cache.Put(thread, fresh, size)
	}
	return values, nil
}

func rebuild(sent *pb.ChannelValue, cached cachedValues) (v *value.Value, err error) {
	if len(sent.GetValue()) > 0 {
		return value.New(sent.GetValue()), nil
	}
	v = cached.find(sent.GetBaseVersion())
	if v == nil {
		return nil, value.ErrBadDelta
	}
	for _, delta := range sent.GetDeltas() {
		v, err = v.Patch(delta)
		if err != nil {
			return nil, err
		}
	}
	return v, nil
}
