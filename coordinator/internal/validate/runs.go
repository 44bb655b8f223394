package validate

import (
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const maxDeciderName = 200

// Run checks a request for a run.
func Run(request *pb.RunRequest, maxBytes int) error {
	if request == nil {
		return fault.New(fault.InvalidArgument, "the request describes no run")
	}
	var check Checker
	check.Add(Metadata(&request.Metadata))
	check.Add(Metadata(&request.ThreadMetadata))
	if created := request.GetNewThread(); created != nil {
		check.Add(Metadata(&created.Metadata))
		check.Add(Retention(created.GetRetention()))
	}
	check.Size("the thread id", len(request.GetThreadId()), maxThreadID)
	check.Size("the run's request", proto.Size(request), maxBytes)
	check.Optional("the input", &request.Input)
	check.Optional("the context", &request.Context)
	check.Object("the config", &request.Config)
	check.Size("the note", len(request.GetNote()), maxMetadata)
	check.Optional("the note", &request.Note)
	check.Size("the decider's name", len(request.GetDecider().GetName()), maxDeciderName)
	check.duration("the run's delay", request.GetDelay())
	check.duration("the run's timeout", request.GetTimeout())
	check.QuestionTimeout(request.GetQuestionTimeout())
	if command := request.GetCommand(); command != nil {
		check.command(command, maxBytes)
	}
	if check.Err() != nil {
		return check.Err()
	}
	if proto.Size(request.GetCommand()) == 0 {
		request.Command = nil
	}
	if string(request.GetInput()) == "null" {
		request.Input = nil
	}
	return consistent(request)
}

func (c *Checker) command(command *pb.Command, maxBytes int) {
	c.Optional("the answer", &command.Resume)
	c.Object("the command's update", &command.Update)
	c.sends(command.GetSends(), &quote.Reader{}, maxBytes)
	for _, answer := range command.GetAnswers() {
		c.Required("an answer", &answer.Value)
	}
}

func consistent(request *pb.RunRequest) error {
	command := request.GetCommand()
	hasInput := len(request.GetInput()) > 0
	if command != nil && hasInput {
		return fault.New(fault.InvalidArgument, "a run takes input or a command, not both")
	}
	if err := resume.Check(command); err != nil {
		return err
	}
	if resume.HasAnswers(command) && request.GetDelay().AsDuration() > 0 {
		return fault.New(fault.InvalidArgument,
			"an answer cannot have a delay; give the question a timeout with a default answer instead")
	}
	if request.GetDelay().AsDuration() > 0 && (request.GetIfUnchanged() != "" || request.GetKeepPause()) {
		return fault.New(fault.InvalidArgument, "a run with a delay can have neither if_unchanged nor keep_pause")
	}
	if request.GetKeepPause() && !hasInput {
		return fault.New(fault.InvalidArgument, "keep_pause is for new input, since any other run ends the pause")
	}
	if request.GetKeepSettings() && request.GetOwnSettings() {
		return fault.New(fault.InvalidArgument, "a run takes keep_settings or own_settings, not both")
	}
	if request.GetCheckpoint().GetNs() != "" && (hasInput || Amends(command)) {
		return fault.New(fault.InvalidArgument,
			"a run inside a subgraph takes no input, update or goto; update the subgraph's state, then continue")
	}
	return nil
}

// Amends reports whether a command changes the checkpoint that it continues.
func Amends(command *pb.Command) bool {
	return len(command.GetUpdate()) > 0 || len(command.GetGoto()) > 0 || len(command.GetSends()) > 0
}

// Edit checks a request for a state edit.
func Edit(request *pb.UpdateStateRequest, maxBytes int) error {
	var check Checker
	check.Size("the update", proto.Size(request), maxBytes)
	check.Size("the decider's name", len(request.GetDecider().GetName()), maxDeciderName)
	if source := request.GetBuiltFrom(); source != nil {
		check.Object("the config", &source.Config)
		check.Optional("the context", &source.Context)
	}
	check.Object("the update", &request.Values)
	check.sends(request.GetSends(), &quote.Reader{}, maxBytes)
	for _, update := range request.GetBeside() {
		check.Object("the update", &update.Values)
		check.sends(update.GetSends(), &quote.Reader{}, maxBytes)
	}
	return check.Err()
}
