package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
)

// editArgs follow the arguments that say where the edit applies.
type editArgs struct {
	Values string   `arg:"" optional:"" help:"An object of writes, which go through the reducers: JSON, @FILE or -."`
	AsNode string   `placeholder:"NODE" help:"The node to act as, or __input__, __copy__ or __end__. Default the last."`
	Goto   []string `placeholder:"NODE" help:"Nodes to start besides those that the node's edges do."`
	Send   []string `sep:"none" placeholder:"NODE=JSON" help:"A task to start with this argument. Repeat it for each."`
	Beside []string `sep:"none" placeholder:"NODE=JSON" help:"Another node's writes in the same superstep. Repeat it."`
	subgraphFlag
	decisionFlags
}

func (a editArgs) given() bool {
	return a.Values != "" || a.AsNode != "" || len(a.Goto)+len(a.Send)+len(a.Beside) > 0
}

func (a editArgs) edit(s *session, checkpoint string) (client.Edit, error) {
	values, err := s.readJSON("the update", a.Values)
	if err != nil {
		return client.Edit{}, err
	}
	edit := client.Edit{Values: optional(values), AsNode: a.AsNode, Checkpoint: a.at(checkpoint)}
	edit.IfUnchanged = a.IfUnchanged
	edit.Decider = a.Decider
	edit.Goto = graph.To(a.Goto...)
	for _, pair := range a.Send {
		node, arg, err := s.readForNode("--send", pair)
		if err != nil {
			return client.Edit{}, err
		}
		edit.Goto = append(edit.Goto, graph.Send(node, arg))
	}
	for _, pair := range a.Beside {
		node, writes, err := s.readForNode("--beside", pair)
		if err != nil {
			return client.Edit{}, err
		}
		edit.Beside = append(edit.Beside, client.NodeUpdate{AsNode: node, Values: writes})
	}
	return edit, nil
}

// readForNode resolves a flag's value of the form NODE=JSON.
func (s *session) readForNode(flag, pair string) (node string, text json.RawMessage, err error) {
	node, arg, _ := strings.Cut(pair, "=")
	if node == "" || arg == "" {
		return "", nil, usagef("%s takes NODE=JSON, not %q", flag, pair)
	}
	text, err = s.readJSON(fmt.Sprintf("%s for %q", flag, node), arg)
	return node, text, err
}
