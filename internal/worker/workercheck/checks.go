package workercheck

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// fundamental is how many of the first checks the others rest on.
const fundamental = 2

var checks = []struct {
	name string
	run  func(*checker, context.Context) error
}{
	{"offers the node echo", (*checker).offers},
	{"returns an update", func(c *checker, ctx context.Context) error { return c.echoes(ctx, `"hello"`) }},
	{"keeps values as they are", func(c *checker, ctx context.Context) error {
		return c.echoes(ctx,
			`null`, `0`, `""`, `[]`, `-1.5`, `9007199254740991`, `"你好 😀 \"\\\n\u0000"`, `{"b":[true,null],"a":{}}`)
	}},
	{"takes the argument of a Send", (*checker).takesSends},
	{"reports a failure and goes on", (*checker).fails},
	{"carries a value of 6 MiB", func(c *checker, ctx context.Context) error {
		return c.echoes(ctx, `"`+strings.Repeat("0123456789abcdef", 6<<16)+`"`)
	}},
	{"answers tasks that were cancelled", (*checker).answersCancelled},
	{"applies deltas to its cache", (*checker).caches},
	{"waits for an event", (*checker).waitsForAnEvent},
	{"takes the default answer of a question that lapses", (*checker).takesADefaultAnswer},
	{"fails when a question lapses without one", (*checker).failsAtADeadline},
	{"reconnects", (*checker).reconnects},
	{"keeps a task through a broken stream", (*checker).reattaches},
}

func (c *checker) offers(ctx context.Context) (err error) {
	if err := c.until(ctx, func(seen traffic) bool { return seen.accepted > 0 }); err != nil {
		return err
	}
	offer := c.tap.seen().offer
	hosted := slices.IndexFunc(offer.GetHosted(), func(h *pb.Hosted) bool { return h.GetName() == "echo" })
	if hosted < 0 {
		return errors.New(`its Offer has no Hosted with the name "echo"`)
	}
	c.mesh, err = client.New(client.Config{
		Address:   c.services.Address,
		Keys:      c.services.Keys,
		Namespace: cmp.Or(offer.GetNamespace(), "default"),
	})
	if err != nil {
		return err
	}
	graph := func(name string, output pb.Reducer, input pb.Reducer, start *pb.NodeSpec) *pb.GraphSpec {
		start.Name = spec.Start
		start.Hidden = true
		return &pb.GraphSpec{
			Name:   name,
			Pool:   offer.GetHosted()[hosted].GetPool(),
			Output: &pb.Selection{Channels: []string{"output"}, Bare: true},
			Channels: []*pb.ChannelSpec{
				{Name: "other", Initial: []byte(`"not this one"`)},
				{Name: "input", Reducer: input},
				{Name: "output", Reducer: output},
			},
			Nodes: []*pb.NodeSpec{start, {Name: "echo", HostedByName: true}},
		}
	}
	const sendEach = "state.input.map(n, {'node': 'echo', 'arg': [n]})"
	const replace, add = pb.Reducer_REDUCER_UNSPECIFIED, pb.Reducer_REDUCER_APPEND
	for _, s := range []*pb.GraphSpec{
		graph("once", replace, replace, &pb.NodeSpec{Edges: []string{"echo"}}),
		graph("growing", replace, add, &pb.NodeSpec{Edges: []string{"echo"}}),
		graph("spread", add, replace, &pb.NodeSpec{Routes: []*pb.Route{{Expression: sendEach}}}),
	} {
		if _, err := c.mesh.Apply(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func request(graph, thread, input string) client.Request {
	return client.Request{
		Graph:              graph,
		Thread:             thread,
		Input:              json.RawMessage(`{"input":` + input + `}`),
		CancelOnDisconnect: true,
	}
}

func (c *checker) expect(ctx context.Context, request client.Request, want string) error {
	result, err := client.Invoke[json.RawMessage](ctx, c.mesh, request)
	switch got := result.Output; {
	case err != nil:
		return err
	case len(result.Run.GetWarnings()) > 0 && request.Graph != "spread":
		return errors.New(result.Run.GetWarnings()[0])
	case len(got) == 0 || string(jsontext.Canonical(got)) != string(jsontext.Canonical([]byte(want))):
		return fmt.Errorf("the channel output holds %.100s, not %.100s", got, want)
	}
	return nil
}

func (c *checker) echoes(ctx context.Context, values ...string) error {
	for _, value := range values {
		if err := c.expect(ctx, request("once", "", value), value); err != nil {
			return err
		}
	}
	return nil
}

func numbers(count int) string {
	list := make([]int, count)
	for i := range list {
		list[i] = i
	}
	text, _ := json.Marshal(list) // numbers encode
	return string(text)
}

func (c *checker) takesSends(ctx context.Context) error {
	return c.expect(ctx, request("spread", "", numbers(200)), numbers(200))
}

func (c *checker) fails(ctx context.Context) error {
	switch err := c.echoes(ctx, `"fail"`); {
	case err == nil:
		return errors.New(`it returned an update for the input "fail"`)
	case client.Code(err) != fault.NodeFailed || strings.HasSuffix(err.Error(), "failed: "):
		return fmt.Errorf("expected a Failure with a message, but: %w", err)
	}
	return c.echoes(ctx, `"again"`)
}

func (c *checker) answersCancelled(ctx context.Context) error {
	before := c.tap.seen().tasks
	run, err := c.mesh.Start(ctx, request("spread", "cancelled", numbers(5000)))
	if err == nil {
		err = c.until(ctx, func(seen traffic) bool { return seen.tasks > before })
	}
	if err == nil {
		_, err = c.mesh.Cancel(ctx, "cancelled", run.GetId())
	}
	if err == nil {
		err = c.echoes(ctx, `"after"`)
	}
	// Even after a failure, the next check must not start among open tasks.
	unanswered := c.until(ctx, func(seen traffic) bool { return seen.awaiting == 0 })
	return cmp.Or(err, unanswered)
}

func (c *checker) caches(ctx context.Context) error {
	if c.tap.seen().offer.GetCacheBytes() == 0 {
		return ErrNotOffered
	}
	var items []string
	for turn := range 5 {
		// Offsets count bytes, which these characters set apart from any other unit.
		items = append(items, `"`+strings.Repeat("é😀", 100+turn)+`"`)
		want := "[" + strings.Join(items, ",") + "]"
		if err := c.expect(ctx, request("growing", "cached", "["+items[turn]+"]"), want); err != nil {
			return err
		}
	}
	if c.tap.seen().deltas == 0 {
		return errors.New("its cache_bytes is too small to hold a value of a few KiB")
	}
	return nil
}

func (c *checker) reconnects(ctx context.Context) error {
	before := c.tap.seen().accepted
	c.tap.change(func() { c.tap.hangUp() })
	if err := c.until(ctx, func(seen traffic) bool { return seen.accepted > before }); err != nil {
		return err
	}
	return c.echoes(ctx, `"back"`)
}

func (c *checker) reattaches(ctx context.Context) error {
	before := c.tap.seen()
	if !before.offer.GetReattaches() {
		return ErrNotOffered
	}
	c.tap.change(func() { c.tap.loseResult = true })
	if err := c.echoes(ctx, `"once"`); err != nil {
		return err
	}
	if starts := c.tap.seen().tasks - before.tasks; starts != 1 {
		return fmt.Errorf(
			"the task started %d times; send Attach and the result again, under the same worker id", starts)
	}
	return nil
}
