package items

import (
	"context"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Serve answers a worker's request to the long-term store or the cache. It fails with the code
// Unavailable only while the storage is away, so a caller may wait that out.
func (s *Store) Serve(ctx context.Context, namespace string, request *pb.Request) (*pb.Reply, error) {
	switch kind := request.GetKind().(type) {
	case *pb.Request_GetItem:
		item, err := s.Get(ctx, namespace, kind.GetItem)
		page := &pb.ItemPage{}
		if item != nil {
			page.Items = []*pb.Item{item}
		}
		return &pb.Reply{Kind: &pb.Reply_Items{Items: page}}, err
	case *pb.Request_PutItem:
		return &pb.Reply{}, s.Put(ctx, namespace, kind.PutItem)
	case *pb.Request_PutItems:
		return &pb.Reply{}, s.Put(ctx, namespace, kind.PutItems.GetWrites()...)
	case *pb.Request_DeleteItem:
		return &pb.Reply{}, s.Delete(ctx, namespace, kind.DeleteItem)
	case *pb.Request_SearchItems:
		page, err := s.Search(ctx, namespace, kind.SearchItems)
		return &pb.Reply{Kind: &pb.Reply_Items{Items: page}}, err
	case *pb.Request_ListPaths:
		page, err := s.Paths(ctx, namespace, kind.ListPaths)
		return &pb.Reply{Kind: &pb.Reply_Paths{Paths: page}}, err
	case *pb.Request_GetCache:
		cached, err := s.read(ctx, cachePlace(namespace, kind.GetCache))
		return &pb.Reply{Kind: &pb.Reply_Cached{Cached: cached.GetValue()}}, err
	case *pb.Request_PutCache:
		return &pb.Reply{}, s.putCached(ctx, namespace, kind.PutCache)
	case *pb.Request_ClearCache:
		return &pb.Reply{}, s.clearCache(ctx, namespace, kind.ClearCache)
	}
	return nil, fault.New(fault.InvalidArgument, "the request is not one for the store")
}
