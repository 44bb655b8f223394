package owner

import (
	"cmp"
	"crypto/rand"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	maxThreadID = 16 << 10
	maxMetadata = 64 << 10
	// maxMetadataKeys bounds a thread's index entries.
	maxMetadataKeys = 100
)

// cleaner checks and compacts JSON from outside, in place, and remembers the first fault.
type cleaner struct{ err error }

func (c *cleaner) optional(what string, text *[]byte) {
	if len(*text) > 0 {
		c.required(what, text)
	}
}

func (c *cleaner) required(what string, text *[]byte) {
	if c.err != nil {
		return
	}
	if clean, err := jsontext.Clean(*text); err != nil {
		c.err = fault.BadJSON(what, err)
	} else {
		*text = clean
	}
}

// object takes null as absent.
func (c *cleaner) object(what string, text *[]byte) {
	if c.optional(what, text); c.err != nil || len(*text) == 0 {
		return
	}
	if first := (*text)[0]; first == 'n' {
		*text = nil
	} else if first != '{' {
		c.err = fault.New(fault.InvalidArgument, "%s must be a JSON object, not %s", what, jsontext.Kind(first))
	}
}

func (c *cleaner) limit(what string, size, limit int) {
	if c.err == nil && size > limit {
		c.err = fault.TooLarge(what, size, limit)
	}
}

func (c *cleaner) sends(sends []*pb.Send) {
	for _, send := range sends {
		c.required("the argument of a Send", &send.Arg)
	}
}

// CleanMetadata checks and compacts metadata, or a filter on it.
func CleanMetadata(metadata *[]byte) error {
	var c cleaner
	c.limit("the metadata", len(*metadata), maxMetadata)
	c.object("the metadata", metadata)
	return c.err
}

// CheckThreadID checks the id of a thread that must have one.
func CheckThreadID(id string) error {
	switch {
	case id == "":
		return fault.New(fault.InvalidArgument, "a thread id is needed")
	case len(id) > maxThreadID:
		return fault.New(fault.LimitExceeded, "the thread id is %d bytes, over the limit of %d", len(id), maxThreadID)
	}
	return nil
}

// CleanRun checks a request and compacts its JSON. It gives it an idempotency key if it has none,
// so that it can be passed on to another coordinator, and passed on again.
func CleanRun(request *pb.RunRequest, maxBytes int) error {
	if request == nil {
		return fault.New(fault.InvalidArgument, "the request describes no run")
	}
	c := cleaner{cmp.Or(CleanMetadata(&request.Metadata), CleanMetadata(&request.ThreadMetadata))}
	if created := request.GetNewThread(); created != nil {
		c.err = cmp.Or(c.err, CleanMetadata(&created.Metadata), checkRetention(created.GetRetention()))
	}
	c.limit("the thread id", len(request.GetThreadId()), maxThreadID)
	c.limit("the run's request", proto.Size(request), maxBytes)
	c.optional("the input", &request.Input)
	c.optional("the context", &request.Context)
	c.object("the config", &request.Config)
	c.limit("the note", len(request.GetNote()), maxMetadata)
	c.optional("the note", &request.Note)
	if command := request.GetCommand(); command != nil {
		c.optional("the answer", &command.Resume)
		c.object("the command's update", &command.Update)
		c.sends(command.GetSends())
		for _, answer := range command.GetAnswers() {
			c.required("an answer", &answer.Value)
		}
		if proto.Size(command) == 0 {
			request.Command = nil
		}
	}
	if string(request.GetInput()) == "null" {
		request.Input = nil
	}
	if request.GetIdempotencyKey() == "" {
		request.IdempotencyKey = rand.Text()
	}
	command := request.GetCommand()
	switch {
	case c.err != nil:
		return c.err
	case command != nil && len(request.GetInput()) > 0:
		return fault.New(fault.InvalidArgument, "a run takes input or a command, not both")
	}
	if err := resume.Check(command); err != nil {
		return err
	}
	if request.GetCheckpoint().GetNs() != "" && (len(request.GetInput()) > 0 || amends(command)) {
		return fault.New(fault.InvalidArgument, "a run inside a subgraph takes no input, update or goto; update the subgraph's state, then continue")
	}
	return nil
}

func amends(command *pb.Command) bool {
	return len(command.GetUpdate())+len(command.GetGoto())+len(command.GetSends()) > 0
}

// fingerprint tells a repeat of a request from another request with the same key.
func fingerprint(request *pb.RunRequest) uint64 {
	hash := xxhash.New()
	rest, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&pb.RunRequest{ // it came from protobuf
		Graph: request.GetGraph(), Command: request.GetCommand(), Checkpoint: request.GetCheckpoint(), Context: request.GetContext(),
	})
	_, _ = hash.Write(rest)
	_, _ = hash.Write(request.GetInput())
	return hash.Sum64()
}

// inputWrites splits a graph's input into writes, and checks those that the graph takes.
func inputWrites(g *spec.Graph, input []byte) ([]reduce.Write, error) {
	selection := g.Spec.GetInput()
	if selection.GetBare() {
		input = jsontext.Object(jsontext.Member{Key: selection.GetChannels()[0], Value: input})
	} else if input[0] != '{' {
		return nil, fault.New(fault.InvalidArgument, "the input of graph %q must be a JSON object keyed by channel, not %s", g.Name, jsontext.Kind(input[0]))
	}
	return checkedWrites(g, selection, spec.Start, "", input)
}

// checkedWrites splits an object from a client into writes, and checks those in the selection.
func checkedWrites(g *spec.Graph, selection *pb.Selection, writer, seed string, object []byte) ([]reduce.Write, error) {
	var writes []reduce.Write
	for i, m := range jsontext.Members(object) {
		if spec.Selects(selection, m.Key) {
			if err := g.CheckWrite(m.Key, m.Value); err != nil {
				return nil, err
			}
		}
		writes = append(writes, reduce.Write{Channel: fault.Text(m.Key), Value: value.New(m.Value), Node: writer, Seed: reduce.Seed(seed, i)})
	}
	return writes, nil
}
