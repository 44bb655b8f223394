package validate

import (
	"slices"

	"github.com/stepmesh/stepmesh/internal/access/metafilter"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	maxThreadID = 16 << 10
	maxMetadata = 64 << 10
	// maxMetadataKeys bounds a thread's index entries.
	maxMetadataKeys = 100
)

// ThreadID checks the id of a thread that must have one.
func ThreadID(id string) error {
	switch {
	case id == "":
		return fault.New(fault.InvalidArgument, "a thread id is needed")
	case len(id) > maxThreadID:
		return fault.New(fault.LimitExceeded, "the thread id is %d bytes, over the limit of %d", len(id), maxThreadID)
	}
	return nil
}

// Metadata checks and compacts metadata, or a filter on it.
func Metadata(metadata *[]byte) error {
	var check Checker
	check.Size("the metadata", len(*metadata), maxMetadata)
	check.Object("the metadata", metadata)
	return check.Err()
}

// MergeMetadata sets the keys of changes in a thread's metadata, and removes those that are null. Both must have been
// through [Metadata].
func MergeMetadata(old, changes []byte) ([]byte, error) {
	both := slices.Concat(jsontext.Members(old), jsontext.Members(changes))
	members := jsontext.Members(jsontext.Object(both...))
	members = slices.DeleteFunc(members, func(m jsontext.Member) bool { return m.Value[0] == 'n' })
	merged := jsontext.Object(members...)
	switch {
	case len(members) == 0:
		return nil, nil
	case len(members) > maxMetadataKeys:
		return nil, fault.New(fault.LimitExceeded,
			"the thread's metadata would have %d keys, over the limit of %d", len(members), maxMetadataKeys)
	case len(merged) > maxMetadata:
		return nil, fault.TooLarge("the thread's metadata", len(merged), maxMetadata)
	}
	return merged, nil
}

// Retention checks a thread's own retention, which may be nil.
func Retention(retention *pb.Retention) error {
	if retention.GetTtl().AsDuration() < 0 || retention.GetTrimAfter().AsDuration() < 0 {
		return fault.New(fault.InvalidArgument, "a thread's ttl must not be negative")
	}
	return nil
}

// Filter reports a thread as not found unless an auth filter is empty, or the thread exists and matches it. In a
// thread's cycle, the commit's guard makes this one step with the change.
func Filter(filter []byte, threadID string, record *recordpb.Thread) error {
	parsed, err := metafilter.Parse(filter)
	if parsed == nil {
		return err
	}
	if record == nil || !parsed.Matches(record.GetInfo().GetMetadata()) {
		return fault.NoThread(threadID)
	}
	return nil
}
