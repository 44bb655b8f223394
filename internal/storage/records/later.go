package records

import (
	"bytes"
	"slices"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// HasLaterFormat tells a record that only a later release can read from one that is damaged.
func HasLaterFormat(entry *pb.Entry) bool {
	record := entry.GetValue()
	if len(record) < headerSize || record[0] <= NewestFormat {
		return false
	}
	return bytes.Equal(record, seal(record[0], slices.Clone(record)))
}
