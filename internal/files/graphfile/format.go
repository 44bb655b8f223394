// Package graphfile reads graphs that are written as YAML or JSON.
package graphfile

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/files/yamlfile"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

//nolint:lll // A tag cannot be broken.
type document struct {
	Schema          string              `json:"$schema,omitempty" jsonschema:"For editors."`
	Name            string              `json:"name" jsonschema:"The name that clients run the graph by."`
	Revision        string              `json:"revision,omitempty" jsonschema:"A label that makes a new version of the same shape."`
	Pool            string              `json:"pool,omitempty" jsonschema:"The pool of the nodes that name none."`
	Channels        map[string]*channel `json:"channels" jsonschema:"The keys of the state."`
	Input           []string            `json:"input,omitempty" jsonschema:"The channels that input may write. The default is all."`
	Output          []string            `json:"output,omitempty" jsonschema:"The channels in a run's output. The default is all."`
	Nodes           map[string]*node    `json:"nodes" jsonschema:"The nodes, by the names that workers host them under."`
	Edges           [][]string          `json:"edges,omitempty" jsonschema:"Chains of nodes, from __start__ or a node to a node or __end__."`
	Joins           []join              `json:"joins,omitempty" jsonschema:"Nodes that wait for several others."`
	Routes          []router            `json:"routes,omitempty" jsonschema:"Conditional edges."`
	InterruptBefore []string            `json:"interrupt_before,omitempty" jsonschema:"Pause before these nodes. * means all."`
	InterruptAfter  []string            `json:"interrupt_after,omitempty" jsonschema:"Pause after these nodes. * means all."`
	RecursionLimit  *uint32             `json:"recursion_limit,omitempty" jsonschema:"The most supersteps in a run. The default is 10007."`
	Migrations      []migration         `json:"migrations,omitempty" jsonschema:"What a thread from an earlier version needs, oldest first."`
}

//nolint:lll // A tag cannot be broken.
type migration struct {
	Name         string            `json:"name" jsonschema:"It must never change. A task of this name in the graph's pool turns the old state into the new."`
	RenamedNodes map[string]string `json:"renamed_nodes,omitempty" jsonschema:"The new names of nodes, by their old ones."`
	OnlyRenames  bool              `json:"only_renames,omitempty" jsonschema:"It changes no value, so it has no task."`
}

//nolint:lll // A tag cannot be broken.
type channel struct {
	Reducer reducer         `json:"reducer,omitempty" jsonschema:"How writes combine. Without one, a write replaces the value, and two in a superstep are an error."`
	Initial json.RawMessage `json:"initial,omitempty" jsonschema:"The value before any write."`
	Schema  json.RawMessage `json:"schema,omitempty" jsonschema:"A JSON Schema that writes from clients must fit."`
	Hidden  bool            `json:"hidden,omitempty" jsonschema:"Leave the channel out of state reads and events."`
}

//nolint:lll // A tag cannot be broken.
type node struct {
	Pool         string            `json:"pool,omitempty" jsonschema:"The pool whose workers host the node."`
	Tool         string            `json:"tool,omitempty" jsonschema:"Call this tool, in place of a worker's node."`
	Arguments    string            `json:"arguments,omitempty" jsonschema:"The channel that holds the tool's arguments, unless a Send gives them."`
	Result       string            `json:"result,omitempty" jsonschema:"The channel that the tool's result is written to."`
	Destinations []string          `json:"destinations,omitempty" jsonschema:"Where the node's own goto and Sends lead."`
	Defer        bool              `json:"defer,omitempty" jsonschema:"Wait for a superstep that starts no other node by name."`
	Retry        *retry            `json:"retry,omitempty" jsonschema:"Try a failed attempt again."`
	Timeout      yamlfile.Duration `json:"timeout,omitempty" jsonschema:"The longest that an attempt may take."`
	IdleTimeout  yamlfile.Duration `json:"idle_timeout,omitempty" jsonschema:"The longest that an attempt may go without progress."`
	OnError      string            `json:"on_error,omitempty" jsonschema:"A node that runs in this one's place once it has failed for good, and nowhere else."`
}

//nolint:lll // A tag cannot be broken.
type retry struct {
	MaxAttempts     *uint32            `json:"max_attempts,omitempty" jsonschema:"Includes the first. The default is 3."`
	InitialInterval *yamlfile.Duration `json:"initial_interval,omitempty" jsonschema:"The default is 500ms."`
	BackoffFactor   *float64           `json:"backoff_factor,omitempty" jsonschema:"The default is 2."`
	MaxInterval     *yamlfile.Duration `json:"max_interval,omitempty" jsonschema:"The default is 128s."`
	Jitter          *bool              `json:"jitter,omitempty" jsonschema:"Add a random wait of up to half the interval. The default is true."`
}

type join struct {
	From []string `json:"from"`
	To   string   `json:"to"`
}

//nolint:lll // A tag cannot be broken.
type router struct {
	From       string `json:"from" jsonschema:"A node, or __start__."`
	Expression string `json:"expression" jsonschema:"CEL over the variable state. It gives a name, a {'node': name, 'arg': value}, or a list of them."`
	Paths      paths  `json:"paths,omitempty" jsonschema:"Where the route may lead: a list of nodes, or a map from the expression's results to nodes."`
}

type reducer string

var reducers = map[reducer]pb.Reducer{
	"overwrite": pb.Reducer_REDUCER_OVERWRITE, "append": pb.Reducer_REDUCER_APPEND, "sum": pb.Reducer_REDUCER_SUM,
	"max": pb.Reducer_REDUCER_MAX, "merge": pb.Reducer_REDUCER_MERGE, "messages": pb.Reducer_REDUCER_MESSAGES,
}

type paths []*pb.Destination

func (p *paths) UnmarshalJSON(text []byte) error {
	var nodes []string
	if err := json.Unmarshal(text, &nodes); err == nil {
		for _, name := range nodes {
			*p = append(*p, &pb.Destination{Node: name})
		}
		return nil
	}
	var labelled map[string]string
	if err := json.Unmarshal(text, &labelled); err != nil {
		return errors.New("expected a list of nodes, or a map from results to nodes")
	}
	for _, m := range jsontext.Members(text) {
		*p = append(*p, &pb.Destination{Node: labelled[m.Key], Label: m.Key})
	}
	return nil
}

// Schema is the format's JSON Schema, for editors.
func Schema() ([]byte, error) {
	var names []any
	for _, name := range slices.Sorted(maps.Keys(reducers)) {
		names = append(names, name)
	}
	schema, err := jsonschema.For[document](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage]():   {},
		reflect.TypeFor[reducer]():           {Enum: names},
		reflect.TypeFor[yamlfile.Duration](): {Type: "string", Pattern: `^([0-9.]+(ns|us|µs|ms|s|m|h))+$`},
		reflect.TypeFor[paths](): {
			Types:                []string{"array", "object"},
			Items:                &jsonschema.Schema{Type: "string"},
			AdditionalProperties: &jsonschema.Schema{Type: "string"},
		},
	}})
	if err != nil {
		return nil, err
	}
	schema.Schema = "https://json-schema.org/draft/2020-12/schema"
	schema.Title = "A Stepmesh graph"
	text, err := json.MarshalIndent(schema, "", "  ")
	return append(text, '\n'), err
}
