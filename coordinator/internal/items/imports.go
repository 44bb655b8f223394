package items

import (
	"errors"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Addition checks an exported item. It gives the commit that stores it as it was, with its vectors and its expiry job.
// That is refused if the namespace has another item in its place.
func (s *Store) Addition(namespace string, record *pb.Entry, vectors []*pb.Entry) (records.Shard, *pb.Commit, error) {
	item, p, err := s.checkExported(namespace, record)
	if err != nil {
		return records.Shard{}, nil, err
	}
	commit := &pb.Commit{Guard: records.Guard(p.table, p.key, nil, record.GetValue())}
	if at := item.GetExpiresAt(); at != nil {
		commit.Mutations = append(commit.Mutations, records.Schedule(at.AsTime().UnixNano(), p.job()))
	}
	// They need no check, since a search makes damaged ones again.
	if len(vectors) > 0 && item.GetEmbedding().GetCount() > 0 {
		commit.Mutations = append(commit.Mutations, records.Put(records.VectorTable, p.key, vectors[0].GetValue()))
	}
	return p.Shard, commit, nil
}

func (s *Store) checkExported(namespace string, record *pb.Entry) (*recordpb.Item, place, error) {
	item, err := records.Decode[recordpb.Item](record)
	if err != nil {
		return nil, place{}, err
	}
	p, err := itemPlace(namespace, item.GetPath(), item.GetKey())
	if err != nil {
		return nil, p, err
	}
	if p.key != string(record.GetKey()) {
		return nil, p, errors.New("it holds another item")
	}
	if _, err := jsontext.Clean(item.GetValue()); err != nil {
		return nil, p, err
	}
	return item, p, s.check(item)
}
