package validate

import (
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	maxScheduleID   = 256
	maxScheduledRun = 1 << 20
)

// ScheduleID checks the id of a schedule that is looked for.
func ScheduleID(id string) error {
	if id == "" || len(id) > maxScheduleID {
		return fault.New(fault.InvalidArgument, "a schedule's id must have from 1 to %d bytes", maxScheduleID)
	}
	return nil
}

// Schedule checks all of a schedule but its times, and compacts its JSON.
func Schedule(schedule *pb.Schedule) error {
	run := schedule.GetRun()
	if err := Run(run, maxScheduledRun); err != nil {
		return err
	}
	var check Checker
	check.Add(Metadata(&schedule.Metadata))
	check.Size("the schedule's id", len(schedule.GetId()), maxScheduleID)
	check.Size("the assistant's id", len(schedule.GetAssistantId()), maxScheduleID)
	check.Size("the note", len(schedule.GetNote()), 2*maxScheduledRun)
	check.Optional("the note", &schedule.Note)
	if schedule.GetEndsAt() != nil && !schedule.GetEndsAt().IsValid() {
		check.Add(fault.New(fault.InvalidArgument, "the schedule's end is no time"))
	}
	namesCheckpoint := run.GetCheckpoint() != nil || run.GetIfUnchanged() != ""
	if namesCheckpoint || resume.HasAnswers(run.GetCommand()) || run.GetJoinOnly() {
		check.Add(fault.New(fault.InvalidArgument, "a schedule's run cannot name a checkpoint, or give an answer"))
	}
	if run.GetThreadId() == "" && len(run.GetInput()) == 0 && run.GetCommand() == nil {
		check.Add(fault.New(fault.EmptyInput, "a schedule with no thread needs input; give {} for none"))
	}
	return check.Err()
}
