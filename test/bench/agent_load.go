package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// load is some chats that go on at once.
type load struct {
	graph string
	chats int
	// turns is how many each chat has, one after another.
	turns int
	// history is how many messages of 1 KiB each chat is given first, in a turn that is not measured.
	history int
}

// afterwards is how long a server gets to finish the work that follows a turn's last event.
const afterwards = 200 * time.Millisecond

// open makes the load's threads.
func (l load) open(ctx context.Context, address string) ([]*conversation, error) {
	roles := []string{"user", "assistant"}
	var chats []*conversation
	for range l.chats {
		chat, err := newConversation(ctx, address, l.graph)
		if err != nil {
			return nil, err
		}
		chats = append(chats, chat)
		if l.history == 0 {
			continue
		}
		history := make([]inputMessage, l.history)
		for i := range history {
			history[i] = inputMessage{Role: roles[i%2], Content: randomText(messageSize)}
		}
		if _, err := chat.turn(ctx, history...); err != nil {
			return nil, err
		}
	}
	return chats, nil
}

func (l load) play(ctx context.Context, chats []*conversation) error {
	group, ctx := errgroup.WithContext(ctx)
	for i, chat := range chats {
		group.Go(func() error {
			if l.graph == pacedAgent {
				// Real chats are not in step, and tokens that come together are cheaper to carry.
				const startsWithin = 500 * time.Millisecond
				time.Sleep(startsWithin * time.Duration(i) / time.Duration(len(chats)+1))
			}
			for range l.turns {
				if _, err := chat.turn(ctx); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (l load) run(ctx context.Context, address string) error {
	chats, err := l.open(ctx, address)
	if err != nil {
		return err
	}
	return l.play(ctx, chats)
}

// cpuOfTurn gives the milliseconds of CPU that a turn takes, by the name of the process.
func (l load) cpuOfTurn(ctx context.Context, server *agentServer) (map[string]float64, error) {
	chats, err := l.open(ctx, server.address)
	if err != nil {
		return nil, err
	}
	time.Sleep(afterwards)
	before, err := cpuByName(server.processes)
	if err != nil {
		return nil, err
	}
	if err := l.play(ctx, chats); err != nil {
		return nil, err
	}
	time.Sleep(afterwards)
	after, err := cpuByName(server.processes)
	used := map[string]float64{}
	for name := range after {
		used[name] = (after[name] - before[name]).Seconds() * 1000 / float64(l.chats*l.turns)
	}
	return used, err
}

// firstToken gives the median milliseconds from a request to its first token, with one chat at a time.
func (l load) firstToken(ctx context.Context, server *agentServer) (float64, error) {
	chats, err := l.open(ctx, server.address)
	if err != nil {
		return 0, err
	}
	var samples []float64
	for _, chat := range chats {
		time.Sleep(afterwards / 4)
		turn, err := chat.turn(ctx)
		if err != nil {
			return 0, err
		}
		samples = append(samples, turn.firstToken.Seconds()*1000)
	}
	median, _ := spread(samples, "%f")
	return median, nil
}
