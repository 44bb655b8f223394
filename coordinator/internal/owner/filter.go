package owner

import (
	"github.com/stepmesh/stepmesh/internal/access/metafilter"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// checkFilter reports a thread as not found unless the filter is empty, or the thread exists and
// matches it. In an actor's turn, the commit's guard makes this one step with the change.
func checkFilter(filter []byte, threadID string, thread *recordpb.Thread) error {
	parsed, err := metafilter.Parse(filter)
	if parsed == nil {
		return err
	}
	if thread == nil || !parsed.Matches(thread.GetInfo().GetMetadata()) {
		return fault.NoThread(threadID)
	}
	return nil
}
