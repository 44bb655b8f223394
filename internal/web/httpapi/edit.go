package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type stateUpdate struct {
	Values       raw         `json:"values"`
	AsNode       string      `json:"as_node"`
	Checkpoint   *checkpoint `json:"checkpoint"`
	CheckpointID string      `json:"checkpoint_id"`
	IfUnchanged  string      `json:"if_unchanged"`
}

// saved names a new checkpoint, in the forms of both the Python client and the JavaScript one.
type saved struct {
	Checkpoint   *checkpoint `json:"checkpoint"`
	Configurable *checkpoint `json:"configurable"`
	CheckpointID string      `json:"checkpoint_id"`
}

// graphOf names the graph of a thread that has run, or that was created for one.
func graphOf(t *pb.Thread) string {
	return cmp.Or(t.GetGraph(), dict(t.GetMetadata()).Text("graph_id"))
}

// copyNode is the name under which an edit forks a checkpoint as it is.
const copyNode = "__copy__"

// nodeUpdate is what one node is taken to have returned.
type nodeUpdate struct {
	Values  raw         `json:"values"`
	Command *runCommand `json:"command"`
	AsNode  string      `json:"as_node"`
}

// superstep is one edit.
type superstep struct {
	Updates     []nodeUpdate `json:"updates"`
	ifUnchanged string
}

func (c *call) updateState(body *stateUpdate) (saved, error) {
	t, err := c.findThread(c.threadID())
	if err != nil {
		return saved{}, err
	}
	steps, err := body.supersteps()
	if err != nil {
		return saved{}, err
	}
	steps[0].ifUnchanged = body.IfUnchanged
	last, err := c.edit(t, body.Checkpoint.ref(body.CheckpointID), steps)
	made := c.checkpointOf(last)
	return saved{made, made, last.GetId()}, err
}

// supersteps gives two for a copy that has values. Those are [values, node] pairs, which edit the copy.
func (u *stateUpdate) supersteps() ([]superstep, error) {
	if u.AsNode != copyNode || !jsontext.IsList(u.Values) {
		return []superstep{{Updates: []nodeUpdate{{Values: u.Values, AsNode: u.AsNode}}}}, nil
	}
	steps := []superstep{{Updates: []nodeUpdate{{AsNode: copyNode}}}}
	var updates []nodeUpdate
	for _, pair := range jsontext.Items(u.Values) {
		parts := jsontext.Items(pair)
		if len(parts) < 2 {
			return nil, invalid("the values of a copy must be a list of [values, node] pairs")
		}
		update := nodeUpdate{Values: parts[0]}
		if err := decode("values.node", parts[1], &update.AsNode); err != nil {
			return nil, err
		}
		updates = append(updates, update)
	}
	if len(updates) > 0 {
		steps = append(steps, superstep{Updates: updates})
	}
	return steps, nil
}

// edit saves a checkpoint for each superstep, the first after a checkpoint that may be nil, and gives the last.
func (c *call) edit(t *pb.Thread, from *pb.CheckpointRef, steps []superstep) (*pb.CheckpointRef, error) {
	if graphOf(t) == "" {
		return nil, invalid("the thread has no graph yet; run one on it, or set graph_id in its metadata")
	}
	dialect, err := c.dialect(t.GetId(), graphOf(t), t.GetVersion())
	if err != nil {
		return nil, err
	}
	requests := make([]*pb.UpdateStateRequest, len(steps))
	for i, step := range steps {
		requests[i], err = step.request(dialect)
		if err != nil {
			return nil, err
		}
	}
	source, err := c.sourceFor(t, dialect)
	if err != nil {
		return nil, err
	}
	for i, request := range requests {
		request.IdempotencyKey = c.keyFor(fmt.Sprint("edit ", i))
		request.Namespace = c.namespace
		request.ThreadId = t.GetId()
		request.Graph = graphOf(t)
		request.Filter = c.writeFilter()
		request.BuiltFrom = source
		request.Checkpoint = from
		updated, err := c.Coordinator.UpdateState(c.ctx, request)
		if err != nil {
			return nil, err
		}
		from = updated.GetCheckpoint()
	}
	return from, nil
}

func (s superstep) request(dialect *langchain.Dialect) (*pb.UpdateStateRequest, error) {
	if len(s.Updates) == 0 {
		return nil, invalid("a superstep must have updates")
	}
	updates := make([]*pb.NodeUpdate, len(s.Updates))
	for i, given := range s.Updates {
		update, err := given.message(dialect)
		if err != nil {
			return nil, err
		}
		updates[i] = update
	}
	return &pb.UpdateStateRequest{
		AsNode:      updates[0].GetAsNode(),
		Values:      updates[0].GetValues(),
		Goto:        updates[0].GetGoto(),
		Sends:       updates[0].GetSends(),
		Beside:      updates[1:],
		IfUnchanged: s.ifUnchanged,
	}, nil
}

func (u nodeUpdate) message(dialect *langchain.Dialect) (*pb.NodeUpdate, error) {
	if u.Command == nil {
		values, err := writesOf("values", u.Values)
		return &pb.NodeUpdate{AsNode: u.AsNode, Values: dialect.Writes(values)}, err
	}
	if present(u.Values) && string(u.Values) != "{}" || present(u.Command.Resume) {
		return nil, invalid("an update with a command can have no values, and the command no resume")
	}
	command, err := u.Command.message(dialect)
	return &pb.NodeUpdate{
		AsNode: u.AsNode,
		Values: command.GetUpdate(),
		Goto:   command.GetGoto(),
		Sends:  command.GetSends(),
	}, err
}

// seed gives a new thread its supersteps, or else deletes it, so that a client can send the request again.
func (c *call) seed(t *pb.Thread, steps []superstep) (*thread, error) {
	_, err := c.edit(t, nil, steps)
	if err == nil {
		return c.wholeThread(c.findThread(t.GetId()))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), afterClientWithin)
	defer cancel()
	_, undeleted := c.Coordinator.DeleteThread(ctx, &pb.DeleteThreadRequest{
		Namespace: c.namespace,
		ThreadId:  t.GetId(),
		Filter:    c.visibleThreads.Text(),
	})
	return nil, errors.Join(err, undeleted)
}

// sourceFor gives what a factory builds from, should the thread have kept no settings: the user, and
// the settings of the graph's own assistant.
func (c *call) sourceFor(t *pb.Thread, dialect *langchain.Dialect) (*pb.BuildSettings, error) {
	source := &pb.BuildSettings{User: c.user}
	if !dialect.Unbuilt {
		return source, nil
	}
	found, err := c.findAssistant(graphOf(t))
	if err != nil {
		return nil, err
	}
	g, err := c.graphSpec("", found.GetGraph(), "")
	if err != nil {
		return nil, err
	}
	settings := &pb.RunRequest{}
	err = c.addSettings(settings, &runCreation{}, found, g)
	source.Config = settings.GetConfig()
	source.Context = settings.GetContext()
	return source, err
}

// writesOf reads an object keyed by channel, which may come as a list of [channel, value] pairs.
func writesOf(name string, given raw) ([]byte, error) {
	if !present(given) {
		return nil, nil
	}
	if given[0] != '[' {
		return given, nil
	}
	var members []jsontext.Member
	for _, pair := range jsontext.Items(given) {
		parts := jsontext.Items(pair)
		if pair[0] != '[' || len(parts) != 2 || parts[0][0] != '"' {
			return nil, invalid("%s must be an object keyed by channel, or a list of [channel, value] pairs", name)
		}
		channel, _ := jsontext.Unquote(parts[0])
		members = append(members, jsontext.Member{Key: channel, Value: parts[1]})
	}
	writes := jsontext.Object(members...)
	if len(jsontext.Members(writes)) < len(members) {
		return nil, invalid("%s may write each channel once", name)
	}
	return writes, nil
}
