package main

import (
	"context"
	"fmt"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

const (
	// outgrownBy is how many times larger than shared_buffers the history gets.
	outgrownBy   = 10
	earlierTurns = 20
	historyPage  = 20
	// timedChats is how many chats are timed for a turn, and how many others for a page.
	timedChats   = 60
	copiesAtOnce = 8
)

// archiveOfChats is a database that fills up with copies of one chat.
type archiveOfChats struct {
	*mesh
	server *testenv.PostgresServer
	count  int
}

const originalChat = "chat-streamed"

func chatCopy(number int) string { return fmt.Sprint("chat-", number) }

// outgrown times a turn and a page of history on a new database, and again once its history has outgrown the server's
// buffers. Each chat is used once, so the coordinator has nothing of it cached.
func outgrown(ctx context.Context) error {
	return withPostgres(func(server *testenv.PostgresServer) error {
		m, err := startMesh(server.URL, nil)
		defer m.stop()
		if err != nil {
			return err
		}
		return (&archiveOfChats{mesh: m, server: server}).compare(ctx)
	}, fmt.Sprintf("shared_buffers=%dMB", *sharedBuffers))
}

func (a *archiveOfChats) compare(ctx context.Context) error {
	for turn := 1; turn <= earlierTurns; turn++ {
		if err := a.streamTurn(ctx, originalChat, turn); err != nil {
			return err
		}
	}
	if err := a.addCopies(ctx, 2*timedChats); err != nil {
		return err
	}
	newTurn, newPage, err := a.timeChats(ctx, 0, "new")
	if err != nil {
		return err
	}
	used := a.count
	for size := 0; size < outgrownBy**sharedBuffers; {
		if err := a.addCopies(ctx, 4*timedChats); err != nil {
			return err
		}
		size, err = a.mebibytes(ctx)
		if err != nil {
			return err
		}
	}
	oldTurn, oldPage, err := a.timeChats(ctx, used, "outgrown")
	if err != nil {
		return err
	}
	ratio("outgrown_turn_vs_new", oldTurn/newTurn, atMost, 2)
	ratio("outgrown_history_vs_new", oldPage/newPage, atMost, 2)
	return nil
}

func (a *archiveOfChats) addCopies(ctx context.Context, count int) error {
	var group errgroup.Group
	group.SetLimit(copiesAtOnce)
	for range count {
		id := chatCopy(a.count)
		a.count++
		group.Go(func() error {
			_, err := a.client.CopyThread(ctx, originalChat, id)
			return err
		})
	}
	return group.Wait()
}

func (a *archiveOfChats) mebibytes(ctx context.Context) (int, error) {
	size, err := a.server.Query(ctx, "SELECT pg_total_relation_size('stepmesh.entries') >> 20")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(size)
}

// timeChats gives the median milliseconds of a turn and of a page, on chats spread evenly from the given one on.
// A chat has one or the other, so that neither warms the buffers for the other.
func (a *archiveOfChats) timeChats(ctx context.Context, from int, when string) (turn, page float64, err error) {
	// Writing out what the filling has left behind is no part of a turn.
	if _, err := a.server.Query(ctx, "CHECKPOINT"); err != nil {
		return 0, 0, err
	}
	size, err := a.mebibytes(ctx)
	if err != nil {
		return 0, 0, err
	}
	stride := (a.count - from) / (2 * timedChats)
	next := from
	take := func() string {
		next += stride
		return chatCopy(next - stride)
	}
	turns, err := timed(timedChats, func() error { return a.streamTurnOn(ctx, originalChat, take(), earlierTurns+1) })
	if err != nil {
		return 0, 0, err
	}
	pages, err := timed(timedChats, func() error { return a.readPage(ctx, take()) })
	if err != nil {
		return 0, 0, err
	}
	turn, turnText := spread(turns, "%.2f")
	page, pageText := spread(pages, "%.2f")
	report(fmt.Sprintf("ms a turn, %s: %d MiB, buffers of %d", when, size, *sharedBuffers), turnText)
	report("ms a page of history", pageText)
	return turn, page, nil
}

func (a *archiveOfChats) readPage(ctx context.Context, thread string) error {
	read := 0
	for _, err := range a.client.History(ctx, thread, client.HistoryOptions{}) {
		read++
		if err != nil || read == historyPage {
			return err
		}
	}
	return fmt.Errorf("%s has only %d checkpoints", thread, read)
}
