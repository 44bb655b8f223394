package dispatch

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A tool that runs inside a task is no task, so its call has a permit of its own. Nothing of it is stored: while the
// tool runs, the worker keeps a request open, which it sends again to a new owner.

// toolUse is one such call, from the worker's first word of it to its end.
type toolUse struct {
	permit
	since time.Time
	// isAwaited says that the permit has not been granted.
	isAwaited bool
	// request is the id of the worker's request that is open, or 0.
	request uint64
}

// useSeparator stands between a task's id and a tool use's number, in the id of its permit.
const useSeparator = "#"

// UseTool takes a task's request about a tool. uses and priority are as for Cover.
func (d *Dispatcher) UseTool(taskID string, request *pb.Request, uses []*pb.LimitUse, priority int32) {
	e := d.entries[taskID]
	number := request.GetToolUse().GetNumber()
	step := request.GetToolUse().GetStep()
	if step == pb.ToolUse_STEP_END {
		d.endToolUse(e, number)
	}
	if e.toolUses[number] == nil && (step == pb.ToolUse_STEP_END || len(uses) == 0) {
		d.Reply(taskID, request.GetId(), &pb.Reply{})
		return
	}
	if e.toolUses[number] == nil {
		d.openToolUse(e, request.GetToolUse(), uses, priority)
	}
	use := e.toolUses[number]
	use.request = request.GetId()
	if step == pb.ToolUse_STEP_ASK && !use.isAwaited {
		d.answerToolUse(e, use)
	}
}

// openToolUse counts a tool that is running already without asking.
func (d *Dispatcher) openToolUse(e *entry, asked *pb.ToolUse, uses []*pb.LimitUse, priority int32) {
	for _, one := range uses {
		one.Borrowed = d.runsInside(e, one.GetLimit())
	}
	use := &toolUse{permit: permit{serial: d.env.Random(), uses: uses}, since: d.env.Now}
	if e.toolUses == nil {
		e.toolUses = map[uint64]*toolUse{}
	}
	e.toolUses[asked.GetNumber()] = use
	opened := e.permitOfUse(asked.GetNumber(), pb.PermitPhase_PERMIT_PHASE_STARTED)
	opened.Uses = uses
	opened.Priority = priority
	if asked.GetStep() == pb.ToolUse_STEP_ASK {
		opened.Phase = pb.PermitPhase_PERMIT_PHASE_WANTED
		use.isAwaited = true
		d.countAwaitedTools(e, add)
	}
	d.effects.Permits = append(d.effects.Permits, opened)
}

// runsInside reports whether a task above this one is running a tool under a limit. That tool may be waiting for this
// task, which must then not wait for the tool's place.
func (d *Dispatcher) runsInside(e *entry, limit string) bool {
	for _, id := range e.Above {
		above := d.entries[id]
		if above == nil {
			continue
		}
		for _, use := range above.toolUses {
			if !use.isAwaited && use.isUnder(limit) {
				return true
			}
		}
	}
	return false
}

func (e *entry) permitOfUse(number uint64, phase pb.PermitPhase) *pb.Permit {
	id := e.TaskID + useSeparator + strconv.FormatUint(number, 10)
	return &pb.Permit{Id: id, Serial: e.toolUses[number].serial, Phase: phase}
}

// takeToolPermit lets a tool run.
func (d *Dispatcher) takeToolPermit(m machine.Permitted) {
	taskID, digits, _ := strings.Cut(m.TaskID, useSeparator)
	number, _ := strconv.ParseUint(digits, 10, 64)
	e := d.entries[taskID]
	if e == nil {
		return
	}
	use := e.toolUses[number]
	if use == nil || !use.isAwaited || use.serial != m.Serial {
		return
	}
	use.isAwaited = false
	d.countAwaitedTools(e, subtract)
	d.effects.Permits = append(d.effects.Permits, e.permitOfUse(number, pb.PermitPhase_PERMIT_PHASE_STARTED))
	d.RestartTimeout(taskID, d.env.Now)
	d.answerToolUse(e, use)
}

func (d *Dispatcher) answerToolUse(e *entry, use *toolUse) {
	if use.request != 0 {
		d.Reply(e.TaskID, use.request, &pb.Reply{})
	}
	use.request = 0
}

func (d *Dispatcher) endToolUse(e *entry, number uint64) {
	use := e.toolUses[number]
	if use == nil {
		return
	}
	if use.isAwaited {
		d.countAwaitedTools(e, subtract)
	}
	d.effects.Permits = append(d.effects.Permits, e.permitOfUse(number, pb.PermitPhase_PERMIT_PHASE_ENDED))
	d.answerToolUse(e, use)
	delete(e.toolUses, number)
}

// endToolUses is for a task whose worker is not listened to any more.
func (d *Dispatcher) endToolUses(e *entry) {
	for _, number := range slices.Sorted(maps.Keys(e.toolUses)) {
		d.effects.Permits = append(d.effects.Permits, e.permitOfUse(number, pb.PermitPhase_PERMIT_PHASE_ENDED))
	}
}

func (d *Dispatcher) countAwaitedTools(e *entry, direction int) {
	wasCalling := e.isCalling()
	d.count(e, subtract)
	e.awaitedTools += direction
	d.count(e, add)
	e.progressAt = d.env.Now
	if e.permit != nil && e.isCalling() != wasCalling {
		d.reportPermit(e, pb.PermitPhase_PERMIT_PHASE_STARTED)
	}
}

// oldestAwaitedTool is for a task that waits for at least one.
func (e *entry) oldestAwaitedTool() *toolUse {
	numbers := slices.Sorted(maps.Keys(e.toolUses))
	first := slices.IndexFunc(numbers, func(number uint64) bool { return e.toolUses[number].isAwaited })
	return e.toolUses[numbers[first]]
}
