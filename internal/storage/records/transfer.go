package records

import (
	"strings"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Portable reports whether a record of a thread's table goes with a copy or an export. Its fence
// and its events do not.
func Portable(entry *pb.Entry) bool {
	key := string(entry.GetKey())
	return key != FenceKey && !strings.HasPrefix(key, Replays)
}

// Verify checks a portable record. For a checkpoint, it returns the checkpoint.
func Verify(entry *pb.Entry) (checkpoint *recordpb.Checkpoint, err error) {
	key := string(entry.GetKey())
	// All prefixes have the same length.
	switch prefix := key[:min(len(Checkpoints), len(key))]; {
	case key == ThreadKey:
		_, err = Decode[recordpb.Thread](entry)
	case prefix == Checkpoints || prefix == Nested || prefix == Lasting:
		checkpoint, err = Decode[recordpb.Checkpoint](entry)
		if err == nil && (checkpoint.GetId() == 0 || checkpoint.GetId() != LastID(entry)) {
			err = damaged(key, "holds another checkpoint")
		}
	case prefix == Blobs:
		_, err = Decode[recordpb.Blob](entry)
	case prefix == Tasks && strings.HasSuffix(key, callSuffix):
		_, err = Decode[recordpb.Call](entry)
	case prefix == Tasks && strings.HasSuffix(key, previewSuffix):
		_, err = Decode[recordpb.Preview](entry)
	case prefix == Tasks:
		_, err = open(entry) // it may quote values, so it cannot be read alone
	case prefix == Runs:
		_, err = Decode[recordpb.Run](entry)
	case prefix == RunOrder || prefix == RunQueue || prefix == DelayedRuns:
		_, err = Decode[pb.Run](entry)
	case prefix == Journal:
		_, err = Decode[pb.JournalEntry](entry)
	case prefix == keptSettings:
		_, err = Decode[recordpb.Settings](entry)
	case prefix == shapes:
		_, err = Decode[pb.GraphSpec](entry)
	case prefix == inbox || prefix == TakenEvents:
		_, err = Decode[recordpb.KeptEvent](entry)
	case prefix == eventIDs || prefix == eventNumbers:
		_, err = Decode[recordpb.Link](entry)
	default:
		err = damaged(key, "is of no known kind")
	}
	return checkpoint, err
}
