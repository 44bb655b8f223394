package gateway

import (
	"math"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// entryOverhead stands for what a cached value costs besides its text.
const entryOverhead = 512

// mirror knows what a worker's cache holds, since the worker fills it in the order of the stream.
type mirror struct {
	limit, used uint64
	// threads holds, by thread key, the values by path and channel.
	threads *simplelru.LRU[string, map[string]mirrored]
}

type mirrored struct{ version, size uint64 }

func newMirror(limit uint64) *mirror {
	threads, _ := simplelru.NewLRU[string, map[string]mirrored](math.MaxInt, nil) // it fails only on a size below 1
	return &mirror{limit: limit, threads: threads}
}

// fit rewrites a task's state for the worker's cache, and returns the threads that the worker
// must forget after reading the task.
func (m *mirror) fit(task *pb.Task, values superstep.Values) (forget []string) {
	thread := task.GetRef().GetThreadKey()
	held, _ := m.threads.Get(thread)
	for i, sent := range task.GetState() {
		key := strings.Join(task.GetPath(), "|") + ":" + sent.GetChannel()
		v := values[sent.GetChannel()]
		next := &pb.ChannelValue{Channel: sent.GetChannel(), Version: sent.GetVersion()}
		task.State[i] = next
		has := held[key].version
		switch {
		case m.limit == 0 || sent.GetVersion() == 0:
			next.Version = 0
			next.Value = v.Bytes()
			continue
		case has == sent.GetVersion():
			next.BaseVersion = has
		case has == sent.GetBaseVersion() && len(sent.GetValue()) == 0:
			next.BaseVersion = has
			next.Deltas = sent.GetDeltas()
		default:
			next.Value = v.Bytes()
		}
		if held == nil {
			held = map[string]mirrored{}
			m.threads.Add(thread, held)
		}
		size := uint64(v.Len() + entryOverhead)
		m.used += size - held[key].size
		held[key] = mirrored{sent.GetVersion(), size}
	}
	for m.used > m.limit {
		oldest, values, _ := m.threads.RemoveOldest()
		for _, v := range values {
			m.used -= v.size
		}
		forget = append(forget, oldest)
	}
	return forget
}
