// Package resume reads the answers in a command: which form they have, and which interrupt each is for.
//
// On the wire a command has either one bare answer or answers by interrupt id, and clients pass on
// whichever their caller chose. LangGraph has one value for both, which [SplitValue] and [Value] convert.
package resume

import (
	"regexp"
	"slices"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// IsBare reports whether a command has an answer without an id.
func IsBare(command *pb.Command) bool { return len(command.GetResume()) > 0 }

// IsByID reports whether a command has answers that name their interrupts.
func IsByID(command *pb.Command) bool { return len(command.GetAnswers()) > 0 }

// HasAnswers reports whether a command has answers in either form.
func HasAnswers(command *pb.Command) bool { return IsBare(command) || IsByID(command) }

// Check refuses a command that has answers in both forms.
func Check(command *pb.Command) error {
	if IsBare(command) && IsByID(command) {
		return fault.New(fault.InvalidResume, "give one bare answer or answers by id, not both")
	}
	return nil
}

var interruptID = regexp.MustCompile(`^[0-9a-f]{32}$`)

// SplitValue reads LangGraph's `resume`, which must be valid JSON with no space before it. An object
// whose keys all look like interrupt ids holds answers by id. Anything else is one bare answer.
func SplitValue(value []byte) (bare []byte, byID []jsontext.Member) {
	if len(value) == 0 || value[0] != '{' {
		return value, nil
	}
	members := jsontext.Members(value)
	if len(members) == 0 {
		return value, nil
	}
	for _, member := range members {
		if !interruptID.MatchString(member.Key) {
			return value, nil
		}
	}
	return nil, members
}

// Value writes a command's answers as LangGraph's `resume`. It is empty if there are none.
func Value(command *pb.Command) []byte {
	if !IsByID(command) {
		return command.GetResume()
	}
	var members []jsontext.Member
	for _, answer := range command.GetAnswers() {
		value := answer.GetValue()
		if len(value) == 0 {
			value = []byte("null")
		}
		members = append(members, jsontext.Member{Key: answer.GetInterruptId(), Value: value})
	}
	return jsontext.Object(members...)
}

// WithoutStale gives a command's answers but for those to interrupts that are not pending. LangGraph ignores these, so
// that an answer which is sent twice does no harm.
func WithoutStale(command *pb.Command, pending []*pb.Interrupt) *pb.Command {
	isPending := map[string]bool{}
	for _, interrupt := range pending {
		isPending[interrupt.GetId()] = true
	}
	isStale := func(answer *pb.Answer) bool { return !isPending[answer.GetInterruptId()] }
	return &pb.Command{
		Resume:  command.GetResume(),
		Answers: slices.DeleteFunc(slices.Clone(command.GetAnswers()), isStale),
	}
}

// Bind ties a command's answers to the pending interrupts, by id. A bare answer is for the only
// pending one. If there is none, it is spare: the run's first superstep may use it.
func Bind(command *pb.Command, pending []*pb.Interrupt) (bound map[string][]byte, spare []byte, err error) {
	if !HasAnswers(command) {
		return nil, nil, nil
	}
	open := map[string]*pb.Interrupt{}
	var ids []string
	for _, interrupt := range pending {
		open[interrupt.GetId()] = interrupt
		ids = append(ids, interrupt.GetId())
	}
	given := command.GetAnswers()
	if IsBare(command) {
		if len(ids) == 0 {
			return nil, command.GetResume(), nil
		}
		if len(ids) > 1 {
			return nil, nil, fault.New(fault.InvalidResume,
				"%d interrupts are pending, so each answer needs its id: %s", len(ids), spec.List(ids))
		}
		given = []*pb.Answer{{InterruptId: ids[0], Value: command.GetResume()}}
	}
	bound = map[string][]byte{}
	for _, answer := range given {
		id := answer.GetInterruptId()
		if open[id] == nil || bound[id] != nil {
			return nil, nil, fault.New(fault.InvalidResume,
				"interrupt %.80q is not pending, or is answered twice; pending ids: %s", id, spec.List(ids))
		}
		if err := checkFit(open[id], answer.GetValue()); err != nil {
			return nil, nil, err
		}
		bound[id] = answer.GetValue()
	}
	return bound, nil, nil
}

func checkFit(question *pb.Interrupt, answer []byte) error {
	// A schema that does not compile is the worker's fault, and must not make the question unanswerable.
	schema, _ := spec.CompileSchema(question.GetAnswerSchema())
	if schema == nil {
		return nil
	}
	if err := spec.Fit(schema, answer); err != nil {
		node := question.GetNode()
		refusal := fault.New(fault.InvalidResume, "the answer does not fit what node %q asks for: %v", node, err)
		return refusal.InNode(node)
	}
	return nil
}

// CheckDefault refuses a question whose default answer does not fit it.
func CheckDefault(question *pb.Interrupt) error {
	answer := question.GetTimeout().GetDefaultAnswer()
	if len(answer) == 0 {
		return nil
	}
	schema, _ := spec.CompileSchema(question.GetAnswerSchema())
	if schema == nil {
		return nil
	}
	if err := spec.Fit(schema, answer); err != nil {
		return fault.New(fault.InvalidArgument, "a question's default answer does not fit what it asks for: %v", err)
	}
	return nil
}

// Refusal says why an answer did not fit, if that is why one of some questions has been asked again. It may give nil.
func Refusal(questions []*pb.Interrupt) *pb.Error {
	for _, asked := range questions {
		if asked.GetRefusal() != nil {
			return asked.GetRefusal()
		}
	}
	return nil
}

// schemaKey holds a LangGraph program's schema inside one that any answer fits, since LangGraph checks the answer.
const schemaKey = "x-response-schema"

// SchemaToShow gives what a question's answer schema asks of a person, or nil.
func SchemaToShow(answerSchema []byte) []byte {
	switch inner := jsontext.Find(jsontext.Members(answerSchema), schemaKey); {
	case string(inner) == "null":
		return nil
	case inner != nil:
		return inner
	}
	return answerSchema
}
