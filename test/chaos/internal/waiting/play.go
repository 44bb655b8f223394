package waiting

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	callersPerGraph = 4
	pause           = 200 * time.Millisecond
)

// Log is what a thread's log should have been, and what it was.
type Log struct {
	Thread    string
	Want, Got []string
}

// Evidence is what the callers and the receiver of webhooks have seen.
type Evidence struct {
	// Inboxes are the threads that were sent events, and Races those whose answer raced its deadline.
	Inboxes, Races []Log
	// Lapses counts the races that the deadline won.
	Lapses    int
	Schedules []Ticks
	// Webhooks holds, for each run that had a webhook, the ids of the deliveries that told of it with a good signature.
	Webhooks map[string]map[string]bool
	// Failures are those of threads that could not be played to their end.
	Failures []error
}

// Player plays all the graphs at once.
type Player struct {
	Client *client.Client
	// Patience is how long one thread may take.
	Patience time.Duration

	receiver *receiver
	mu       sync.Mutex
	evidence Evidence
}

// Play goes on until over is closed, and then lets all that has begun come to its end.
func (p *Player) Play(ctx context.Context, begun chan<- struct{}, over <-chan struct{}) (Evidence, error) {
	p.evidence.Webhooks = map[string]map[string]bool{}
	err := p.setUp(ctx)
	close(begun)
	if err != nil {
		return p.evidence, err
	}
	defer p.receiver.Close()
	var playing sync.WaitGroup
	plays := map[string]func(ctx context.Context, thread string, round int) error{
		inbox: p.sendEvents, deadline: p.race, Crowded: p.invoking(Crowded), Metered: p.invoking(Metered),
		Tooled: p.invoking(Tooled),
	}
	for name, play := range plays {
		for caller := range callersPerGraph {
			playing.Go(func() { p.repeat(ctx, over, fmt.Sprint(name, "-", caller), play) })
		}
	}
	playing.Wait()

	ctx, cancel := context.WithTimeout(ctx, p.Patience)
	defer cancel()
	err = p.endSchedules(ctx)
	p.receiver.await(ctx, p.evidence.Webhooks)
	return p.evidence, err
}

func (p *Player) setUp(ctx context.Context) error {
	secret, err := p.Client.WebhookSecret(ctx)
	if err != nil {
		return err
	}
	p.receiver, err = startReceiver(secret)
	return errors.Join(
		err,
		p.Client.SetLimit(ctx, client.Limit{
			Name: Crowded, Node: Crowded, Total: client.Allowance{Concurrency: Concurrency},
			Key: "thread", PerKey: client.Allowance{Concurrency: ThreadConcurrency},
		}),
		p.Client.SetLimit(ctx, client.Limit{
			Name: Tooled, Tool: Tooled, Total: client.Allowance{Concurrency: Concurrency},
			Key: "thread", PerKey: client.Allowance{Concurrency: ThreadConcurrency},
		}),
		p.Client.SetLimit(
			ctx,
			client.Limit{Name: Metered, Node: Metered, Total: client.Allowance{Rate: Rate, Per: Period}},
		),
		p.createSchedules(ctx),
	)
}

func (p *Player) repeat(
	ctx context.Context, over <-chan struct{}, caller string, play func(context.Context, string, int) error,
) {
	for round := 0; rpc.Sleep(ctx, pause); round++ {
		thread := fmt.Sprint(caller, "-", round)
		bounded, cancel := context.WithTimeout(ctx, p.Patience)
		err := play(bounded, thread, round)
		cancel()
		if err != nil {
			p.note(func(e *Evidence) { e.Failures = append(e.Failures, fmt.Errorf("thread %s: %w", thread, err)) })
		}
		select {
		case <-over:
			return
		default:
		}
	}
}

func (p *Player) note(change func(*Evidence)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.evidence)
}

func (p *Player) invoking(name string) func(context.Context, string, int) error {
	return func(ctx context.Context, thread string, _ int) error {
		_, err := client.Invoke[state](ctx, p.Client, client.Request{Graph: name, Thread: thread, Input: state{}})
		return err
	}
}

// sendEvents sends one event before the run, one by its key, and one to the thread. It sends each twice.
func (p *Player) sendEvents(ctx context.Context, thread string, round int) error {
	send := func(event client.Event) (err error) {
		event.Name = "next"
		event.Data = event.ID
		var receipts []*pb.EventReceipt
		for len(receipts) == 0 && err == nil {
			rpc.Sleep(ctx, pause)
			receipts, err = p.Client.SendEvent(ctx, event)
		}
		if err == nil {
			event.Thread = thread
			_, err = p.Client.SendEvent(ctx, event)
		}
		return err
	}
	if err := send(client.Event{Thread: thread, ID: "early"}); err != nil {
		return err
	}
	delay := time.Duration(round%2) * time.Second
	request := client.Request{Graph: inbox, Thread: thread, Input: state{}, Webhook: p.receiver.URL, Delay: delay}
	if _, err := p.Client.Start(ctx, request); err != nil {
		return err
	}
	if err := errors.Join(
		send(client.Event{Key: thread, ID: "keyed"}),
		send(client.Event{Thread: thread, ID: "last"}),
	); err != nil {
		return err
	}
	got, err := p.awaitEnd(ctx, thread)
	if err == nil {
		log := Log{Thread: thread, Want: []string{"early", "keyed", "last"}, Got: got}
		p.note(func(e *Evidence) { e.Inboxes = append(e.Inboxes, log) })
	}
	return err
}

// race answers a question at about its deadline, or not at all.
func (p *Player) race(ctx context.Context, thread string, round int) error {
	request := client.Request{Graph: deadline, Thread: thread, Input: state{}, Webhook: p.receiver.URL}
	paused, err := client.Invoke[state](ctx, p.Client, request)
	if err != nil {
		return err
	}
	asked := paused.Run.GetInterrupts()[0]
	want := defaultAnswer
	if round%5 != 0 {
		rpc.Sleep(ctx, time.Until(asked.GetDeadline().AsTime())+time.Duration(round%5-3)*100*time.Millisecond)
		_, err = p.Client.Start(ctx, client.Request{Thread: thread, Answers: map[string]any{asked.GetId(): "answer"}})
		if err == nil {
			want = "answer"
		} else if client.Code(err) != fault.DeadlinePassed {
			return err
		}
	}
	got, err := p.awaitEnd(ctx, thread)
	if err != nil {
		return err
	}
	p.note(func(e *Evidence) {
		e.Races = append(e.Races, Log{Thread: thread, Want: []string{want}, Got: got})
		if want == defaultAnswer {
			e.Lapses++
		}
	})
	return nil
}

// awaitEnd gives a thread's log, followed by a remark if it keeps events. It expects a webhook for each of its runs.
func (p *Player) awaitEnd(ctx context.Context, thread string) ([]string, error) {
	var info *pb.Thread
	for info.GetStatus() != pb.ThreadStatus_THREAD_STATUS_IDLE || info.GetDelayedUntil() != nil {
		rpc.Sleep(ctx, pause)
		var err error
		info, err = p.Client.Thread(ctx, thread)
		if err != nil {
			return nil, err
		}
	}
	for run, err := range p.Client.Runs(ctx, thread) {
		if err != nil {
			return nil, err
		}
		p.note(func(e *Evidence) { e.Webhooks[run.GetId()] = nil })
	}
	stored, err := p.Client.State(ctx, thread, client.StateOptions{})
	if err != nil {
		return nil, err
	}
	values, err := client.Decode[state](stored.GetValues())
	if info.GetKeptEvents() > 0 {
		values.Log = append(values.Log, fmt.Sprint(info.GetKeptEvents(), " more kept"))
	}
	return values.Log, err
}
