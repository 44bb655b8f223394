package owner

import (
	"github.com/stepmesh/stepmesh/internal/metafilter"
	"github.com/stepmesh/stepmesh/internal/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/view"
)

// checkFilter reports a thread as not found unless the filter is empty, or the thread exists and
// matches it. In an actor's turn, the commit's guard makes this one step with the change.
func checkFilter(filter []byte, threadID string, thread *recordpb.Thread) error {
	parsed, err := metafilter.Parse(filter)
	if parsed == nil {
		return err
	}
	if thread == nil || !parsed.Matches(thread.GetInfo().GetMetadata()) {
		return view.NoThread(threadID)
	}
	return nil
}
