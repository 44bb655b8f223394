package schedules

import (
	"errors"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// withhold takes what may be secret out of a request, and names what was there.
func withhold(run *pb.RunRequest) (names []string) {
	message := run.ProtoReflect()
	for _, name := range []protoreflect.Name{"config", "context", "user", "webhook"} {
		if field := message.Descriptor().Fields().ByName(name); message.Has(field) {
			message.Clear(field)
			names = append(names, string(name))
		}
	}
	return names
}

// Withhold does that for a schedule that goes into an export. One that then lacks something is paused.
func Withhold(entry *pb.Entry) error {
	record, err := records.Decode[recordpb.Schedule](entry)
	if err != nil {
		return err
	}
	record.Withheld = append(record.Withheld, withhold(record.GetInfo().GetRun())...)
	if len(record.GetWithheld()) > 0 {
		record.Info.Paused = true
	}
	entry.Value = records.Encode(record)
	return nil
}

// Addition is the commit that imports a schedule, unless its id is taken. The ticks since the export are not made up
// for.
func (s *Store) Addition(namespace string, entry *pb.Entry) (records.Shard, *pb.Commit, error) {
	id := string(entry.GetKey())
	shard := records.ScheduleShard(namespace, id)
	record, err := records.Decode[recordpb.Schedule](entry)
	if err != nil {
		return shard, nil, err
	}
	if id == "" || record.GetInfo().GetId() != id {
		return shard, nil, errors.New("it does not match its key")
	}
	if err := validate.Schedule(record.GetInfo()); err != nil {
		return shard, nil, err
	}
	err = plan(record, s.DB.Now())
	return shard, stored{namespace: namespace, id: id}.replacement(record), err
}
