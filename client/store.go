package client

import (
	"context"

	"github.com/stepmesh/stepmesh/internal/worker/taskctx"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/store"
)

// Store returns the long-term store that the namespace's graphs see.
func (c *Client) Store() store.Store {
	return store.From(taskctx.WithAsker(context.Background(), itemCalls{c}))
}

// itemCalls sends a task's store requests as client RPCs.
type itemCalls struct{ c *Client }

func (i itemCalls) Ask(ctx context.Context, request *pb.Request) (*pb.Reply, error) {
	c := i.c
	namespace := i.c.config.Namespace
	switch kind := request.GetKind().(type) {
	case *pb.Request_PutItem:
		_, err := call(ctx, c, c.api.PutItem, &pb.PutItemRequest{Namespace: namespace, Item: kind.PutItem})
		return nil, err
	case *pb.Request_DeleteItem:
		_, err := call(ctx, c, c.api.DeleteItem, &pb.DeleteItemRequest{Namespace: namespace, Key: kind.DeleteItem})
		return nil, err
	case *pb.Request_GetItem:
		response, err := call(ctx, c, c.api.GetItem, &pb.GetItemRequest{Namespace: namespace, Key: kind.GetItem})
		if response.GetItem() == nil {
			return nil, err
		}
		return &pb.Reply{Kind: &pb.Reply_Items{Items: &pb.ItemPage{Items: []*pb.Item{response.GetItem()}}}}, nil
	case *pb.Request_SearchItems:
		response, err := call(ctx, c, c.api.SearchItems, &pb.SearchItemsRequest{
			Namespace: namespace,
			Query:     kind.SearchItems,
		})
		return &pb.Reply{Kind: &pb.Reply_Items{Items: response.GetPage()}}, err
	default:
		response, err := call(ctx, c, c.api.ListPaths, &pb.ListPathsRequest{
			Namespace: namespace,
			Query:     request.GetListPaths(),
		})
		return &pb.Reply{Kind: &pb.Reply_Paths{Paths: response.GetPage()}}, err
	}
}
