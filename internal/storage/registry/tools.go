package registry

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// maxTools bounds one request.
	maxTools = 1000
)

var errTooManyTools = fault.New(fault.LimitExceeded, "a request may name up to %d tools", maxTools)

// RegisterTools stores all of the specs, or none.
func (r *Registry) RegisterTools(ctx context.Context, namespace string, tools []*pb.ToolSpec) error {
	if len(tools) > maxTools {
		return errTooManyTools
	}
	commit := &pb.Commit{}
	for _, given := range tools {
		tool := proto.CloneOf(given)
		tool.Pool = cmp.Or(tool.GetPool(), spec.ToolPool)
		if _, err := spec.CompileTool(tool); err != nil {
			return err
		}
		put := records.Put(records.GraphTable, records.ToolKey(tool.GetName()), records.Encode(tool))
		commit.Mutations = append(commit.Mutations, put)
	}
	if len(tools) == 0 {
		return nil
	}
	return r.commit(ctx, namespace, commit)
}

// DeleteTool forgets a tool, if there is one.
func (r *Registry) DeleteTool(ctx context.Context, namespace, name string) error {
	if err := spec.CheckToolName(name); err != nil {
		return err
	}
	remove := records.Delete(records.GraphTable, records.Key(records.ToolKey(name)))
	return r.commit(ctx, namespace, &pb.Commit{Mutations: []*pb.Mutation{remove}})
}

// Tools returns the named tools in the order given, or else all of them by name.
func (r *Registry) Tools(ctx context.Context, namespace string, names ...string) ([]*pb.ToolSpec, error) {
	if len(names) == 0 {
		return records.All[pb.ToolSpec](r.scan(ctx, namespace, records.AllTools()))
	}
	if len(names) > maxTools {
		return nil, errTooManyTools
	}
	queries := make([]records.Query, len(names))
	for i, name := range names {
		if err := spec.CheckToolName(name); err != nil {
			return nil, err
		}
		queries[i] = records.Query{
			Shard: records.NamespaceShard(namespace),
			Table: records.GraphTable,
			Span:  records.Key(records.ToolKey(name)),
			Limit: 1,
		}
	}
	outcomes, err := r.db.Read(ctx, queries...)
	if err != nil {
		return nil, err
	}
	tools := make([]*pb.ToolSpec, len(names))
	for i, outcome := range outcomes {
		tools[i], err = records.First[pb.ToolSpec](outcome.GetEntries(), nil)
		if err != nil {
			return nil, err
		}
	}
	if missing := slices.Index(tools, nil); missing >= 0 {
		return nil, r.noSuchTool(ctx, namespace, names[missing])
	}
	return tools, nil
}

func (r *Registry) noSuchTool(ctx context.Context, namespace, name string) error {
	tools, err := r.Tools(ctx, namespace)
	if err != nil {
		return err
	}
	var known []string
	for _, tool := range tools {
		known = append(known, tool.GetName())
	}
	return fault.New(fault.NotFound,
		"there is no tool %q; start a worker that hosts it. Known tools: %s", name, spec.List(known))
}

// toolGraphPrefix starts the names of the graphs through which clients call tools.
const toolGraphPrefix = "__tool__"

// ToolGraph registers a graph that takes a tool's argument and gives its result, and returns its name.
func (r *Registry) ToolGraph(ctx context.Context, namespace, tool string) (string, error) {
	if _, err := r.Tools(ctx, namespace, tool); err != nil {
		return "", err
	}
	s := &pb.GraphSpec{
		Name:     toolGraphPrefix + tool,
		Channels: []*pb.ChannelSpec{{Name: "arguments"}, {Name: "result"}},
		Input:    &pb.Selection{Channels: []string{"arguments"}, Bare: true},
		Output:   &pb.Selection{Channels: []string{"result"}, Bare: true},
		Nodes: []*pb.NodeSpec{
			{Name: spec.Start, Hidden: true, Edges: []string{"call"}},
			{Name: "call", Tool: &pb.ToolStep{Tool: tool, Arguments: "arguments", Result: "result"}},
		},
	}
	_, err := r.Register(ctx, namespace, s, Deployed)
	return s.GetName(), err
}
