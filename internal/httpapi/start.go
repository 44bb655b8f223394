package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/stepmesh/stepmesh/internal/jsontext"
	"github.com/stepmesh/stepmesh/internal/langchain"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// aloneWithin bounds what is done for a client that may have gone.
const aloneWithin = time.Minute

type runCreation struct {
	AssistantID       string      `json:"assistant_id" jsonschema:"required"`
	Input             raw         `json:"input"`
	Command           *runCommand `json:"command"`
	Config            runConfig   `json:"config"`
	Context           dict        `json:"context"`
	Metadata          dict        `json:"metadata"`
	Checkpoint        *checkpoint `json:"checkpoint"`
	CheckpointID      string      `json:"checkpoint_id"`
	InterruptBefore   names       `json:"interrupt_before"`
	InterruptAfter    names       `json:"interrupt_after"`
	StreamMode        names       `json:"stream_mode"`
	StreamSubgraphs   bool        `json:"stream_subgraphs"`
	MultitaskStrategy string      `json:"multitask_strategy" jsonschema:"enum=enqueue,enum=reject,enum=interrupt,enum=rollback"`
	IfNotExists       string      `json:"if_not_exists" jsonschema:"enum=reject,enum=create"`
	OnDisconnect      string      `json:"on_disconnect" jsonschema:"enum=continue,enum=cancel"`
	OnCompletion      string      `json:"on_completion" jsonschema:"enum=delete,enum=keep"`
	Webhook           raw         `json:"webhook" jsonschema:"-"`
	AfterSeconds      raw         `json:"after_seconds" jsonschema:"-"`
}

type runConfig struct {
	Configurable   dict     `json:"configurable"`
	Metadata       dict     `json:"metadata"`
	Tags           []string `json:"tags"`
	RecursionLimit uint32   `json:"recursion_limit"`
	MaxConcurrency uint32   `json:"max_concurrency"`
}

type runCommand struct {
	Resume raw `json:"resume"`
	Update raw `json:"update"`
	Goto   raw `json:"goto"`
	// answers is Resume by interrupt id.
	answers []jsontext.Member
}

// note is what a run keeps of its request, for whoever reads it later.
type note struct {
	Assistant string   `json:"assistant_id"`
	Strategy  string   `json:"multitask_strategy"`
	Modes     []string `json:"stream_mode,omitempty"`
	Subgraphs bool     `json:"stream_subgraphs,omitempty"`
	Answered  []string `json:"answered,omitempty"`
}

// noteOf is empty for a run that was started by gRPC.
func noteOf(r *pb.Run) (n note) {
	_ = json.Unmarshal(r.GetNote(), &n) // another program's note says nothing to this one
	return n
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
		oneOf("multitask_strategy", b.MultitaskStrategy, slices.Sorted(maps.Keys(strategies))...), oneOf("if_not_exists", b.IfNotExists, "reject", "create"),
		oneOf("on_disconnect", b.OnDisconnect, "continue", "cancel"), oneOf("on_completion", b.OnCompletion, "delete", "keep"),
		checkModes(b.StreamMode), refuseIfSet(map[string]raw{"webhook": b.Webhook, "after_seconds": b.AfterSeconds}),
	)
}

// start stores a run that records its own modes and the further ones.
func (c *call) start(body *runCreation, further ...string) (*pb.Run, error) {
	if err := body.check(); err != nil {
		return nil, err
	}
	found, err := c.findAssistant(body.AssistantID)
	if err != nil {
		return nil, err
	}
	g, err := c.graphSpec(found.GetGraph(), "")
	if err != nil {
		return nil, err
	}
	request, err := body.request(found, g)
	if err != nil {
		return nil, err
	}
	// Tasks are always recorded, for the console's timeline.
	request.StreamModes = wireModes(slices.Concat(body.StreamMode, further, []string{"tasks"}))
	request.ThreadId, request.RequireThread = c.threadID(), c.threadID() != "" && body.IfNotExists != "create"
	if c.threadID() == "" && body.OnCompletion == "keep" {
		request.ThreadId = uuid.NewString()
	}
	ctx := c.ctx
	if body.OnDisconnect == "cancel" { // that takes the run's id, even if the client goes now
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), aloneWithin)
		defer cancel()
	}
	started, err := c.Coordinator.StartRun(ctx, &pb.StartRunRequest{Namespace: c.namespace, Run: request})
	c.starts.signal(c.namespace, c.threadID())
	return started.GetRun(), err
}

func (b *runCreation) request(a *pb.Assistant, g *pb.GraphSpec) (*pb.RunRequest, error) {
	var saved runConfig
	dialect := langchain.DialectOf(g)
	command, err := b.Command.message(dialect)
	if err = cmp.Or(err, decode("the assistant's config", a.GetConfig(), &saved)); err != nil {
		return nil, err
	}
	kept := note{a.GetId(), cmp.Or(b.MultitaskStrategy, "enqueue"), slices.Compact(slices.Sorted(slices.Values(b.StreamMode))), b.StreamSubgraphs, nil}
	for _, answer := range command.GetAnswers()[:min(len(command.GetAnswers()), maxLimit)] {
		kept.Answered = append(kept.Answered, answer.GetInterruptId())
	}
	identity := encode(fields{"graph_id": a.GetGraph(), "assistant_id": a.GetId()})
	// A setting may be given as config or as context, and read as either.
	configurable := merged(saved.Configurable, a.GetContext(), b.Context, b.Config.Configurable).keep(func(key string) bool {
		return !strings.HasPrefix(key, "__pregel") && !slices.Contains([]string{"thread_id", "checkpoint_id", "checkpoint_ns", "checkpoint_map"}, key)
	})
	request := &pb.RunRequest{
		Graph: a.GetGraph(), Command: command, Checkpoint: b.Checkpoint.ref(cmp.Or(b.CheckpointID, b.Config.Configurable.text("checkpoint_id"))),
		Metadata: b.Metadata, ThreadMetadata: identity, Note: encode(kept), IfBusy: strategies[kept.Strategy], StreamSubgraphs: b.StreamSubgraphs,
		RecursionLimit: cmp.Or(b.Config.RecursionLimit, saved.RecursionLimit), MaxConcurrency: cmp.Or(b.Config.MaxConcurrency, saved.MaxConcurrency),
		InterruptBefore: b.InterruptBefore, InterruptAfter: b.InterruptAfter,
		Config: dialect.In(encode(fields{
			"configurable": merged(configurable, identity),
			"metadata":     merged(saved.Metadata, b.Config.Metadata, b.Metadata, identity), "tags": append(append([]string{}, saved.Tags...), b.Config.Tags...),
		})),
	}
	if context := merged(contextKeys(g, saved.Configurable), a.GetContext(), contextKeys(g, b.Config.Configurable), b.Context); len(context) > len("{}") {
		request.Context = dialect.In(context)
	}
	// Chat front ends send an empty input along with a command.
	if present(b.Input) && (command == nil || string(b.Input) != "{}") {
		request.Input = dialect.Input(b.Input)
	}
	return request, nil
}

var interruptID = regexp.MustCompile(`^[0-9a-f]{32}$`)

func (c *runCommand) message(dialect *langchain.Dialect) (*pb.Command, error) {
	if c == nil {
		return nil, nil
	}
	update, err := writesOf("command.update", c.Update)
	command, answers := &pb.Command{Update: dialect.Writes(update)}, c.answers
	if present(c.Resume) {
		if c.Resume[0] == '{' {
			answers = jsontext.Members(c.Resume)
		}
		if len(answers) == 0 || slices.ContainsFunc(answers, func(m jsontext.Member) bool { return !interruptID.MatchString(m.Key) }) {
			command.Resume, answers = dialect.In(c.Resume), nil
		}
	}
	for _, answer := range answers {
		command.Answers = append(command.Answers, &pb.Answer{InterruptId: answer.Key, Value: dialect.In(answer.Value)})
	}
	return command, cmp.Or(err, addTargets(command, dialect, c.Goto))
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
		if json.Unmarshal(target, &send) != nil || send.Node == "" {
			return invalid("command.goto must be a node's name, a {node, input} object, or a list of them")
		}
		if len(send.Input) == 0 {
			send.Input = send.Arg
		}
		command.Sends = append(command.Sends, &pb.Send{Node: send.Node, Arg: dialect.In(send.Input)})
	}
	return nil
}
