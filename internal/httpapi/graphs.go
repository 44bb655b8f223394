package httpapi

import (
	"math"
	"slices"
	"strconv"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/stepmesh/stepmesh/internal/draw"
	"github.com/stepmesh/stepmesh/internal/jsontext"
	"github.com/stepmesh/stepmesh/internal/langchain"
	"github.com/stepmesh/stepmesh/internal/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type graphKey struct{ namespace, name, version string }

// graphCache holds the dialects of graph versions, which never change.
type graphCache = lru.Cache[graphKey, *langchain.Dialect]

func newGraphCache() *graphCache {
	cache, _ := lru.New[graphKey, *langchain.Dialect](1000) // only a size below 1 is an error
	return cache
}

// graphSpec takes an empty version for the current one.
func (c *call) graphSpec(name, version string) (*pb.GraphSpec, error) {
	found, err := c.Coordinator.GetGraph(c.ctx, &pb.GetGraphRequest{Namespace: c.namespace, Graph: name, Version: version})
	return found.GetSpec(), err
}

// dialect takes an empty name for a thread that has not run.
func (c *call) dialect(name, version string) (*langchain.Dialect, error) {
	key := graphKey{c.namespace, name, version}
	if known, ok := c.graphs.Get(key); ok {
		return known, nil
	}
	if name == "" {
		return langchain.DialectOf(nil), nil
	}
	g, err := c.graphSpec(name, version)
	dialect := langchain.DialectOf(g)
	if err == nil && version != "" {
		c.graphs.Add(key, dialect)
	}
	return dialect, err
}

func (c *call) pathGraph() (*pb.GraphSpec, error) {
	found, err := c.pathAssistant()
	if err != nil {
		return nil, err
	}
	return c.graphSpec(found.GetGraph(), "")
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
		if id := prefix + node.Name; node.Inner != nil && depth > 0 {
			d.add(node.Inner, id+":", depth-1)
		} else {
			d.Nodes = append(d.Nodes, drawnNode{id, "runnable", map[string]string{"name": id}})
		}
	}
	for _, link := range outline.Links {
		edge := drawnEdge{Source: end(link.From, spec.End), Target: end(link.To, spec.Start), Conditional: link.Conditional}
		if link.Conditional {
			edge.Data = link.Label
		}
		d.Edges = append(d.Edges, edge)
	}
}

func (c *call) drawGraph(*none) (d drawing, _ error) {
	depth, err := strconv.Atoi(c.query("xray"))
	if err != nil {
		if all, err := c.queryFlag("xray"); err != nil {
			return d, invalid("xray must be true, false or a depth")
		} else if all {
			depth = math.MaxInt
		}
	}
	g, err := c.pathGraph()
	if err == nil {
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

func (c *call) graphSchemas(*none) (schemas, error) {
	g, err := c.pathGraph()
	return schemas{g.GetName(), schemaOf(g, g.GetInput()), schemaOf(g, g.GetOutput()), schemaOf(g, nil), nil, g.GetContextSchema()}, err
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

// contextKeys picks from a config what the graph declares as its context.
func contextKeys(g *pb.GraphSpec, configurable dict) dict {
	declared := jsontext.Members(dict(g.GetContextSchema()).get("properties"))
	return configurable.keep(func(key string) bool {
		return slices.ContainsFunc(declared, func(m jsontext.Member) bool { return m.Key == key })
	})
}
