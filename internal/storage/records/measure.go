package records

import (
	"context"
	"strings"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Measure adds up the sizes of the thread's checkpoints, values and tasks. It reads them a page at a time.
func (t *Thread) Measure(ctx context.Context) (*pb.ThreadStorage, error) {
	m := &measurement{channelOf: map[uint64]string{}, sizes: &pb.ThreadStorage{
		Checkpoints: &pb.RecordSizes{},
		Values:      &pb.RecordSizes{},
		Channels:    map[string]*pb.RecordSizes{},
		Tasks:       &pb.RecordSizes{},
	}}
	q := t.Query(Prefix(""), scanPage, Ascending)
	for {
		page, more, err := t.Page(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, entry := range page {
			if err := m.add(entry); err != nil {
				return nil, err
			}
		}
		if !more {
			return m.sizes, nil
		}
		q = q.Past(page)
	}
}

// measurement takes entries in the order of their keys, in which all checkpoints come before the first value.
type measurement struct {
	sizes *pb.ThreadStorage
	// channelOf is keyed by chain.
	channelOf map[uint64]string
}

func (m *measurement) add(entry *pb.Entry) error {
	folder, rest, _ := strings.Cut(string(entry.GetKey()), "/")
	switch folder + "/" {
	case Checkpoints, Nested, Lasting:
		countIn(m.sizes.GetCheckpoints(), entry)
		checkpoint, err := Decode[recordpb.Checkpoint](entry)
		for _, value := range checkpoint.GetValues() {
			m.channelOf[value.GetChain()] = value.GetName()
		}
		return err
	case Tasks:
		countIn(m.sizes.GetTasks(), entry)
	case Blobs:
		countIn(m.sizes.GetValues(), entry)
		chain, _, _ := strings.Cut(rest, "/")
		channel, known := m.channelOf[ParseHex(chain)]
		if !known {
			return nil
		}
		if m.sizes.GetChannels()[channel] == nil {
			m.sizes.Channels[channel] = &pb.RecordSizes{}
		}
		countIn(m.sizes.GetChannels()[channel], entry)
	}
	return nil
}

func countIn(sizes *pb.RecordSizes, entry *pb.Entry) {
	sizes.Count++
	sizes.Bytes += uint64(len(entry.GetValue()))
}
