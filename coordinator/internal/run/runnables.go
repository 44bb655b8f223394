package run

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// cutData is the `data` of the event that ends a runnable whose worker could not.
const cutData = `{"error":{"error":"CancelledError","message":"the task was cut short"},"input":null}`

// trackRunnable notes an event, in the mode `events`, that starts or ends a chain, a model or a tool.
func trackRunnable(record *recordpb.Task, event []byte) {
	name := gjson.GetBytes(event, "event").Str
	if strings.HasSuffix(name, "_end") || strings.HasSuffix(name, "_error") {
		id := gjson.GetBytes(event, "run_id").Str
		ends := func(r *recordpb.Runnable) bool { return r.GetId() == id }
		record.Runnables = slices.DeleteFunc(record.Runnables, ends)
		return
	}
	kind, starts := strings.CutSuffix(name, "_start")
	if !starts {
		return
	}
	members := slices.DeleteFunc(jsontext.Members(event), func(m jsontext.Member) bool {
		return m.Key == "event" || m.Key == "data"
	})
	own := []jsontext.Member{
		{Key: "event", Value: jsontext.Quote(kind + "_error")},
		{Key: "data", Value: []byte(cutData)},
	}
	record.Runnables = append(record.Runnables, &recordpb.Runnable{
		Id:       strings.Clone(gjson.GetBytes(event, "run_id").Str),
		CutEvent: jsontext.Object(slices.Concat(own, members)...),
	})
}

// cutRunnables gives an error event to each runnable that an execution leaves unfinished, as when its worker has died,
// so that no reader waits for its end.
func (r *Run) cutRunnables(t anyTask) {
	for _, cut := range slices.Backward(t.base().record.GetRunnables()) {
		event := taskEvent(t, pb.EventKind_EVENT_KIND_DATA, modeEvents)
		event.Path = nil
		event.Data = cut.GetCutEvent()
		r.log(event)
	}
}
