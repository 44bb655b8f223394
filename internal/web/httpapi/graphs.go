package httpapi

import (
	"maps"
	"math"
	"strconv"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/draw"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type graphKey struct{ namespace, name, version string }

// graphCache holds the dialects of graph versions, which never change.
type graphCache = lru.Cache[graphKey, *langchain.Dialect]

const cachedGraphs = 1000

// everyDepth is the Depth of a Describe that opens all subgraphs.
const everyDepth = -1

func newGraphCache() *graphCache {
	cache, _ := lru.New[graphKey, *langchain.Dialect](cachedGraphs) // only a size below 1 is an error
	return cache
}

// graphSpec takes an empty version for the current one. The thread is needed only for the version of a
// factory's run.
func (c *call) graphSpec(threadID, name, version string) (*pb.GraphSpec, error) {
	found, err := c.Coordinator.GetGraph(c.ctx, &pb.GetGraphRequest{
		Namespace: c.namespace,
		Graph:     name,
		Version:   version,
		ThreadId:  threadID,
		Unbuilt:   true,
	})
	return found.GetSpec(), err
}

// dialect takes an empty name for a thread that has not run.
func (c *call) dialect(threadID, name, version string) (*langchain.Dialect, error) {
	key := graphKey{c.namespace, name, version}
	if known, ok := c.graphs.Get(key); ok {
		return known, nil
	}
	if name == "" {
		return langchain.DialectOf(nil), nil
	}
	g, err := c.graphSpec(threadID, name, version)
	dialect := langchain.DialectOf(g)
	if err == nil && version != "" {
		c.graphs.Add(key, dialect)
	}
	return dialect, err
}

// describeGraph answers a question about the graph of the request's assistant. A worker that can is
// asked, since it knows more than a spec holds, and the reply has then been sent. Otherwise the spec is returned.
func (c *call) describeGraph(question *pb.Describe) (*pb.GraphSpec, error) {
	found, err := c.pathAssistant()
	if err != nil {
		return nil, err
	}
	g, err := c.graphSpec("", found.GetGraph(), "")
	if err != nil || !c.isDescribedByWorker(g) {
		return g, err
	}
	description, err := c.askWorker(found, g, question)
	if err != nil {
		return nil, err
	}
	return nil, c.reply(description)
}

func (c *call) isDescribedByWorker(g *pb.GraphSpec) bool {
	return g.GetFactory() || c.Hooks.CanDescribe(c.namespace, g.GetName())
}

func (c *call) askWorker(a *pb.Assistant, g *pb.GraphSpec, question *pb.Describe) (raw, error) {
	settings := &pb.RunRequest{}
	if err := c.addSettings(settings, &runCreation{}, a, g); err != nil {
		return nil, err
	}
	question.Graph = g.GetName()
	question.Config = settings.GetConfig()
	question.Context = settings.GetContext()
	question.User = c.user
	result, err := c.Hooks.Describe(c.ctx, c.namespace, question)
	return result.GetDescription(), err
}

type drawing struct {
	Nodes []drawnNode `json:"nodes"`
	Edges []drawnEdge `json:"edges"`
}

type drawnNode struct {
	ID   string            `json:"id"`
	Type string            `json:"type"`
	Data map[string]string `json:"data"`
}

type drawnEdge struct {
	Source      string `json:"source"`
	Target      string `json:"target"`
	Data        string `json:"data,omitempty"`
	Conditional bool   `json:"conditional"`
}

// add draws a graph, with its subgraphs opened to a depth. An open subgraph's nodes, its start and
// end among them, take its name as a prefix.
func (d *drawing) add(outline *draw.Outline, prefix string, depth int) {
	end := func(position int, terminal string) string {
		node := outline.Nodes[position]
		if node.Inner != nil && depth > 0 {
			return prefix + node.Name + ":" + terminal
		}
		return prefix + node.Name
	}
	for _, node := range outline.Nodes {
		id := prefix + node.Name
		if node.Inner != nil && depth > 0 {
			d.add(node.Inner, id+":", depth-1)
		} else {
			d.Nodes = append(d.Nodes, drawnNode{id, "runnable", map[string]string{"name": id}})
		}
	}
	for _, link := range outline.Links {
		edge := drawnEdge{
			Source:      end(link.From, spec.End),
			Target:      end(link.To, spec.Start),
			Conditional: link.Conditional,
		}
		if link.Conditional {
			edge.Data = link.Label
		}
		d.Edges = append(d.Edges, edge)
	}
}

func (c *call) drawGraph(*none) (d drawing, _ error) {
	depth, err := strconv.Atoi(c.query("xray"))
	if err != nil {
		all, err := c.queryFlag("xray")
		if err != nil {
			return d, invalid("xray must be true, false or a depth")
		}
		if all {
			depth = math.MaxInt
		}
	}
	question := &pb.Describe{Aspect: pb.Describe_ASPECT_DRAWING, Depth: int32(max(depth, 0))}
	if depth > spec.MaxDepth {
		question.Depth = everyDepth
	}
	g, err := c.describeGraph(question)
	if g != nil {
		d.add(draw.OutlineOf(g), "", depth)
	}
	return d, err
}

type schemas struct {
	GraphID string `json:"graph_id"`
	Input   raw    `json:"input_schema"`
	Output  raw    `json:"output_schema"`
	State   raw    `json:"state_schema"`
	Config  raw    `json:"config_schema"`
	Context raw    `json:"context_schema"`
}

func schemasOf(g *pb.GraphSpec) schemas {
	return schemas{
		GraphID: g.GetName(),
		Input:   schemaOf(g, g.GetInput()),
		Output:  schemaOf(g, g.GetOutput()),
		State:   schemaOf(g, nil),
		Context: g.GetContextSchema(),
	}
}

func (c *call) graphSchemas(*none) (schemas, error) {
	g, err := c.describeGraph(&pb.Describe{Aspect: pb.Describe_ASPECT_SCHEMAS})
	return schemasOf(g), err
}

// subgraphs gives schemas by the path of their subgraph, whose nodes are joined by "|".
func (c *call) subgraphs(*none) (map[string]schemas, error) {
	recurse, err := c.queryFlag("recurse")
	if err != nil {
		return nil, err
	}
	only := c.r.PathValue("namespace")
	question := &pb.Describe{Aspect: pb.Describe_ASPECT_SUBGRAPHS, Subgraph: only}
	if recurse {
		question.Depth = everyDepth
	}
	g, err := c.describeGraph(question)
	found := map[string]schemas{}
	addSubgraphs(found, g, "", recurse)
	if only != "" {
		maps.DeleteFunc(found, func(path string, _ schemas) bool { return path != only })
	}
	return found, err
}

func addSubgraphs(found map[string]schemas, g *pb.GraphSpec, prefix string, recurse bool) {
	for _, node := range g.GetNodes() {
		if node.GetSubgraph() == nil {
			continue
		}
		found[prefix+node.GetName()] = schemasOf(node.GetSubgraph())
		if recurse {
			addSubgraphs(found, node.GetSubgraph(), prefix+node.GetName()+"|", recurse)
		}
	}
}

func schemaOf(g *pb.GraphSpec, selection *pb.Selection) raw {
	var properties []jsontext.Member
	for _, channel := range g.GetChannels() {
		if selection == nil && channel.GetHidden() || !spec.Selects(selection, channel.GetName()) {
			continue
		}
		schema := channel.GetSchema()
		if channel.GetReducer() == pb.Reducer_REDUCER_MESSAGES {
			schema = []byte(`{"type":"array","items":{"type":"object"},"langgraph_type":"messages"}`)
		} else if len(schema) == 0 {
			schema = []byte("{}")
		}
		if selection.GetBare() {
			return schema
		}
		properties = append(properties, jsontext.Member{Key: channel.GetName(), Value: schema})
	}
	return encode(fields{"title": g.GetName(), "type": "object", "properties": dict(jsontext.Object(properties...))})
}
