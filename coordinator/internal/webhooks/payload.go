package webhooks

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// payload is LangGraph's, but for the run's `kwargs`, which may hold secrets. `paused` and `interrupts` are added,
// since LangGraph calls a run that has paused a success.
type payload struct {
	agentserver.Run
	StartedAt  time.Time            `json:"run_started_at"`
	EndedAt    time.Time            `json:"run_ended_at"`
	SentAt     time.Time            `json:"webhook_sent_at"`
	Values     json.RawMessage      `json:"values"`
	Error      *agentserver.Failure `json:"error,omitempty"`
	Paused     bool                 `json:"paused"`
	Interrupts []question           `json:"interrupts"`
}

type question struct {
	ID       string          `json:"id"`
	Value    json.RawMessage `json:"value"`
	Deadline *time.Time      `json:"deadline,omitempty"`
}

// payloadOf keeps only some of its keys, unless allowed is empty.
func payloadOf(body *recordpb.DeliveryBody, sentAt time.Time, allowed []string) ([]byte, error) {
	run := body.GetRun()
	dialect := langchain.DialectOf(body.GetDialect())
	p := payload{
		Run:        agentserver.RunOf(run),
		StartedAt:  cmp.Or(run.GetStartedAt(), run.GetEndedAt()).AsTime(),
		EndedAt:    run.GetEndedAt().AsTime(),
		SentAt:     sentAt.UTC(),
		Values:     dialect.State(body.GetValues()),
		Paused:     run.GetStatus() == pb.RunStatus_RUN_STATUS_PAUSED,
		Interrupts: []question{},
	}
	if run.GetStatus() == pb.RunStatus_RUN_STATUS_ROLLED_BACK {
		p.Status = "rollback"
	}
	if err := agentserver.ErrorOf(run); err != nil {
		p.Error = new(agentserver.FailureOf(err))
	}
	for _, asked := range run.GetInterrupts() {
		shown := question{ID: asked.GetId(), Value: dialect.Out(asked.GetValue())}
		if asked.GetDeadline() != nil {
			shown.Deadline = new(asked.GetDeadline().AsTime())
		}
		p.Interrupts = append(p.Interrupts, shown)
	}
	text, err := jsontext.Marshal(p)
	if err != nil || len(allowed) == 0 {
		return text, err
	}
	return agentserver.Dict(text).Keep(func(key string) bool { return slices.Contains(allowed, key) }), nil
}
