package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// afterClientWithin bounds what is done for a client that may have gone.
const afterClientWithin = time.Minute

type runCreation struct {
	AssistantID       string             `json:"assistant_id" jsonschema:"required"`
	Input             raw                `json:"input"`
	Command           *runCommand        `json:"command"`
	Config            agentserver.Config `json:"config"`
	Context           dict               `json:"context"`
	Metadata          dict               `json:"metadata"`
	Checkpoint        *checkpoint        `json:"checkpoint"`
	CheckpointID      string             `json:"checkpoint_id"`
	InterruptBefore   names              `json:"interrupt_before"`
	InterruptAfter    names              `json:"interrupt_after"`
	StreamMode        names              `json:"stream_mode"`
	StreamSubgraphs   bool               `json:"stream_subgraphs"`
	MultitaskStrategy string             `json:"multitask_strategy" jsonschema:"enum=enqueue,enum=reject,enum=interrupt,enum=rollback"` //nolint:lll // a tag cannot be broken
	IfNotExists       string             `json:"if_not_exists" jsonschema:"enum=reject,enum=create"`
	OnDisconnect      string             `json:"on_disconnect" jsonschema:"enum=continue,enum=cancel"`
	OnCompletion      string             `json:"on_completion" jsonschema:"enum=delete,enum=keep"`
	Durability        string             `json:"durability" jsonschema:"enum=async,enum=sync,enum=exit"`
	CheckpointDuring  *bool              `json:"checkpoint_during"`
	IfUnchanged       string             `json:"if_unchanged"`
	runTiming
}

type runCommand struct {
	Resume raw `json:"resume"`
	Update raw `json:"update"`
	Goto   raw `json:"goto"`
	// answers is Resume by interrupt id.
	answers []jsontext.Member
}

var strategies = map[string]pb.BusyStrategy{
	"enqueue": pb.BusyStrategy_BUSY_STRATEGY_ENQUEUE, "reject": pb.BusyStrategy_BUSY_STRATEGY_REJECT,
	"interrupt": pb.BusyStrategy_BUSY_STRATEGY_INTERRUPT, "rollback": pb.BusyStrategy_BUSY_STRATEGY_ROLLBACK,
}

func (b *runCreation) check() error {
	if b.AssistantID == "" {
		return invalid("assistant_id is required; give a graph's name, or an assistant's id")
	}
	return cmp.Or(
		oneOf("multitask_strategy", b.MultitaskStrategy, slices.Sorted(maps.Keys(strategies))...),
		oneOf("if_not_exists", b.IfNotExists, "reject", "create"),
		oneOf("on_disconnect", b.OnDisconnect, "continue", "cancel"),
		oneOf("on_completion", b.OnCompletion, "delete", "keep"),
		oneOf("durability", b.Durability, "async", "sync", "exit"),
		checkModes(b.StreamMode),
		b.runTiming.check(),
	)
}

// checkpointRef is nil unless the request names a checkpoint to start from.
func (b *runCreation) checkpointRef() *pb.CheckpointRef {
	return b.Checkpoint.ref(cmp.Or(b.CheckpointID, b.Config.Configurable.Text("checkpoint_id")))
}

// briefHistory reads `durability`, or else the option that older clients send.
func (b *runCreation) briefHistory() bool {
	if b.Durability == "" && b.CheckpointDuring != nil {
		return !*b.CheckpointDuring
	}
	return b.Durability == "exit"
}

// runPlan is a run that may start. Its request has only its ids.
type runPlan struct {
	assistant *pb.Assistant
	request   *pb.RunRequest
}

// planRun finds a run's assistant, and asks the project's auth about it.
func (c *call) planRun(body *runCreation) (*runPlan, error) {
	found, err := c.findAssistant(body.AssistantID)
	if err != nil {
		return nil, err
	}
	request := &pb.RunRequest{
		ThreadId:       c.threadID(),
		IdempotencyKey: c.keyFor("run"),
		RequireThread:  c.threadID() != "" && body.IfNotExists != "create",
	}
	if c.threadID() == "" && body.OnCompletion == "keep" {
		request.ThreadId = c.newID("thread of a run")
	}
	if c.guarded {
		_, runID := records.Identify(c.namespace, request)
		err = c.authorizeRun(body, found, request.GetThreadId(), runID)
	}
	return &runPlan{found, request}, err
}

// start stores a run that records its own modes and the further ones.
func (c *call) start(body *runCreation, further ...string) (*pb.Run, error) {
	request, err := c.prepare(body, further)
	if err != nil {
		return nil, err
	}
	return c.launch(body, request)
}

// prepare does all of start that has no effect.
func (c *call) prepare(body *runCreation, further []string) (_ *pb.RunRequest, err error) {
	if c.plan == nil {
		c.plan, err = c.planRun(body)
	}
	if err != nil {
		return nil, err
	}
	request := c.plan.request
	found := c.plan.assistant
	if err := c.fill(request, body, found); err != nil {
		return nil, err
	}
	// Tasks are always recorded, for the console's timeline.
	request.StreamModes = wireModes(slices.Concat(body.StreamMode, further, []string{"tasks"}))
	return request, nil
}

func (c *call) launch(body *runCreation, request *pb.RunRequest) (*pb.Run, error) {
	ctx := c.ctx
	if body.OnDisconnect == "cancel" { // that takes the run's id, even if the client goes now
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), afterClientWithin)
		defer cancel()
	}
	started, err := c.Coordinator.StartRun(ctx, &pb.StartRunRequest{Namespace: c.namespace, Run: request})
	// These may be large, and the reply may stay open for hours.
	c.plan = nil
	body.Input = nil
	body.Command = nil
	return started.GetRun(), err
}

// fill completes a request that has its thread. As on LangGraph's server, a run has the settings of its
// own request and of its assistant, and none of an earlier run.
func (c *call) fill(request *pb.RunRequest, b *runCreation, a *pb.Assistant) error {
	g, err := c.graphSpec("", a.GetGraph(), "")
	if err != nil {
		return err
	}
	if err := checkEvents(b.StreamMode, g); err != nil {
		return err
	}
	dialect := langchain.DialectOf(g)
	request.Command, err = b.Command.message(dialect)
	if err != nil {
		return err
	}
	// Front ends send an empty input along with a command. To a LangGraph program they also send its whole
	// state, which LangGraph's server drops. Any other input goes on, for the coordinator to refuse.
	redundant := proto.Size(request.GetCommand()) > 0 && (string(b.Input) == "{}" || g.GetTaggedValues())
	if present(b.Input) && !redundant {
		request.Input = dialect.Input(b.Input)
	}
	kept := agentserver.Note{
		Assistant: a.GetId(),
		Strategy:  cmp.Or(b.MultitaskStrategy, "enqueue"),
		Modes:     slices.Compact(slices.Sorted(slices.Values(b.StreamMode))),
		Subgraphs: b.StreamSubgraphs,
	}
	answers := request.GetCommand().GetAnswers()
	for _, answer := range answers[:min(len(answers), maxLimit)] {
		kept.Answered = append(kept.Answered, answer.GetInterruptId())
	}
	request.Graph = a.GetGraph()
	request.Metadata = b.Metadata
	request.Note = encode(kept)
	request.Checkpoint = b.checkpointRef()
	request.IfUnchanged = b.IfUnchanged
	request.IfBusy = strategies[kept.Strategy]
	request.StreamSubgraphs = b.StreamSubgraphs
	request.InterruptBefore = b.InterruptBefore
	request.InterruptAfter = b.InterruptAfter
	request.ThreadMetadata = agentserver.IdentityOf(a)
	request.ThreadFilter = c.visibleThreads.Text()
	request.NewThread = &pb.NewThread{Metadata: b.Metadata, Retention: c.retention()}
	request.User = c.user
	request.OwnSettings = true
	request.BriefHistory = b.briefHistory()
	if err := c.addTiming(request, b.runTiming, dialect); err != nil {
		return err
	}
	return c.addSettings(request, b, a, g)
}

func (c *runCommand) message(dialect *langchain.Dialect) (*pb.Command, error) {
	if c == nil {
		return nil, nil
	}
	update, err := writesOf("command.update", c.Update)
	command := &pb.Command{Update: dialect.Writes(update)}
	answers := c.answers
	if present(c.Resume) {
		bare, byID := resume.SplitValue(c.Resume)
		if bare != nil {
			command.Resume = dialect.In(bare)
			answers = nil
		} else {
			answers = byID
		}
	}
	for _, answer := range answers {
		command.Answers = append(command.Answers, &pb.Answer{InterruptId: answer.Key, Value: dialect.In(answer.Value)})
	}
	badGoto := addTargets(command, dialect, c.Goto)
	return command, cmp.Or(err, badGoto)
}

func addTargets(command *pb.Command, dialect *langchain.Dialect, given raw) error {
	if !present(given) {
		return nil
	}
	targets := [][]byte{given}
	if given[0] == '[' {
		targets = jsontext.Items(given)
	}
	for _, target := range targets {
		if node, named := jsontext.Unquote(target); named {
			command.Goto = append(command.Goto, node)
			continue
		}
		send := struct {
			Node  string `json:"node"`
			Input raw    `json:"input"`
			Arg   raw    `json:"arg"`
		}{Arg: raw("null")}
		if err := json.Unmarshal(target, &send); err != nil || send.Node == "" {
			return invalid("command.goto must be a node's name, a {node, input} object, or a list of them")
		}
		if len(send.Input) == 0 {
			send.Input = send.Arg
		}
		command.Sends = append(command.Sends, &pb.Send{Node: send.Node, Arg: dialect.In(send.Input)})
	}
	return nil
}
