package harness

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/tool"
)

// Log is a list that any goroutine may add to.
type Log struct {
	mu    sync.Mutex
	lines []string
}

// Add adds a line, and returns how many there are.
func (l *Log) Add(line string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, line)
	return len(l.lines)
}

// Write adds a line, for a logger.
func (l *Log) Write(line []byte) (int, error) {
	l.Add(string(line))
	return len(line), nil
}

// Lines returns the lines so far.
func (l *Log) Lines() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}

// The calls of the shop's tools.
var (
	CallLookUp = agenttest.Call("lookup_order", `{"order_id":"A1"}`)
	CallRefund = agenttest.Call("refund", `{"order_id":"A1","amount":99.0}`)
)

type order struct {
	ID string `json:"order_id"`
}

// LookUp is a harmless tool.
var LookUp = tool.New("lookup_order", "Look up an order.", func(_ context.Context, in order) (string, error) {
	return in.ID + ": shipped, total 99.0", nil
})

// Refund is a tool that writes to a ledger.
func Refund(ledger *Log) *tool.Tool {
	return tool.New("refund", "Refund an order.", func(_ context.Context, in struct {
		order
		Amount float64 `json:"amount"`
	}) (string, error) {
		ledger.Add(fmt.Sprint(in.ID, " ", in.Amount))
		return "refunded", nil
	})
}

// Tool makes a tool that takes no arguments.
func Tool(name string, run func(ctx context.Context) (string, error)) *tool.Tool {
	return tool.New(name, "", func(ctx context.Context, _ struct{}) (string, error) { return run(ctx) })
}

// Tools lists tools.
func Tools(tools ...*tool.Tool) []*tool.Tool { return tools }

// Offered lists the names of a request's tools.
func Offered(request agent.Request) (names []string) {
	for _, t := range request.Tools {
		names = append(names, t.Name)
	}
	return names
}

// EachTurn is a script that starts again with each message from the user.
func EachTurn(replies ...agent.Reply) *agenttest.Model {
	return agenttest.Func(func(_ context.Context, request agent.Request) (agent.Reply, error) {
		n := 0
		for _, m := range request.Messages {
			switch m.Role {
			case agent.RoleUser:
				n = 0
			case agent.RoleAssistant:
				n++
			}
		}
		return replies[min(n, len(replies)-1)], nil
	})
}
