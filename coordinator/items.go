package coordinator

import (
	"context"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (a *api) PutItem(ctx context.Context, request *pb.PutItemRequest) (*pb.PutItemResponse, error) {
	return &pb.PutItemResponse{}, a.items.Put(ctx, namespaceOf(request), request.GetItem())
}

func (a *api) GetItem(ctx context.Context, request *pb.GetItemRequest) (*pb.GetItemResponse, error) {
	item, err := a.items.Get(ctx, namespaceOf(request), request.GetKey())
	return &pb.GetItemResponse{Item: item}, err
}

func (a *api) DeleteItem(ctx context.Context, request *pb.DeleteItemRequest) (*pb.DeleteItemResponse, error) {
	return &pb.DeleteItemResponse{}, a.items.Delete(ctx, namespaceOf(request), request.GetKey())
}

func (a *api) SearchItems(ctx context.Context, request *pb.SearchItemsRequest) (*pb.SearchItemsResponse, error) {
	page, err := a.items.Search(ctx, namespaceOf(request), request.GetQuery())
	return &pb.SearchItemsResponse{Page: page}, err
}

func (a *api) ListPaths(ctx context.Context, request *pb.ListPathsRequest) (*pb.ListPathsResponse, error) {
	page, err := a.items.Paths(ctx, namespaceOf(request), request.GetQuery())
	return &pb.ListPathsResponse{Page: page}, err
}
