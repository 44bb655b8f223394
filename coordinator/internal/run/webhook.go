package run

import (
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// deliver has a webhook told of a run that has ended. The delivery is in the run's last commit, with all that it
// needs, since the thread may have changed or gone by the time of a try.
func (r *Run) deliver(webhook string, public *pb.Run, values superstep.Values) {
	body := &recordpb.DeliveryBody{Run: public}
	if r.top != nil && r.tookEffect() {
		g := r.top.step.Graph
		if values == nil {
			values = r.top.step.State.Values
		}
		var selection *pb.Selection
		if g.Spec.GetOutput().GetBare() {
			selection = g.Spec.GetOutput()
		}
		body.Values = view.Render(view.Select(g, selection, values), selection.GetBare())
		body.Dialect = &pb.GraphSpec{TaggedValues: g.Spec.GetTaggedValues(), Output: selection}
		for _, channel := range g.Spec.GetChannels() {
			if channel.GetReducer() == pb.Reducer_REDUCER_MESSAGES {
				shown := &pb.ChannelSpec{Name: channel.GetName(), Reducer: channel.GetReducer()}
				body.Dialect.Channels = append(body.Dialect.Channels, shown)
			}
		}
	}
	r.draft.SaveDelivery(webhook, body)
}
