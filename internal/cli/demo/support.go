package demo

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

type order struct {
	item, status string
	total        float64
}

var orders = map[string]order{
	"A1": {item: "a desk lamp", status: "was delivered on Monday", total: 99},
	"B2": {item: "a keyboard", status: "is being packed, and leaves tomorrow", total: 24.5},
}

type orderID struct {
	ID string `json:"order_id" jsonschema:"The order's id, such as A1."`
}

type refundRequest struct {
	orderID
	Amount float64 `json:"amount" jsonschema:"How much to pay back."`
}

var lookUpOrder = tool.New("lookup_order", "Look up an order's status and total.",
	func(ctx context.Context, in orderID) (tool.Result, error) {
		order, known := orders[in.ID]
		if !known {
			return tool.Mistake("There is no order %s.", in.ID), nil
		}
		err := linger(ctx, 200*time.Millisecond)
		return tool.Text(fmt.Sprintf("Order %s, %s for $%.2f, %s.", in.ID, order.item, order.total, order.status)), err
	})

var refund = tool.New("refund", "Pay money back on an order.",
	func(ctx context.Context, in refundRequest) (tool.Result, error) {
		if in.Amount <= 0 || in.Amount > orders[in.ID].total {
			return tool.Mistake("$%.2f cannot be refunded on order %s.", in.Amount, in.ID), nil
		}
		err := linger(ctx, 200*time.Millisecond)
		return tool.Text(fmt.Sprintf("Refunded $%.2f on order %s.", in.Amount, in.ID)), err
	})

var namedOrder = regexp.MustCompile(`\b[A-Z]\d+\b`)

// reply stands where a model would.
func reply(_ context.Context, request agent.Request) (agent.Reply, error) {
	var id string
	var wantsRefund bool
	for _, m := range request.Messages {
		if m.Role == agent.RoleUser {
			text := strings.ToUpper(m.Text())
			wantsRefund = strings.Contains(text, "REFUND")
			if namedOrder.MatchString(text) {
				id = namedOrder.FindString(text)
			}
		}
	}
	if id == "" {
		return agenttest.Say("I can track an order or refund it. Which one is it about? Try A1 or B2."), nil
	}
	last := request.Messages[len(request.Messages)-1]
	switch {
	case last.Role != agent.RoleTool:
		return agenttest.Call("lookup_order", fmt.Sprintf(`{"order_id":%q}`, id)), nil
	case last.Status == agent.StatusError:
		return agenttest.Say("I am sorry, I could not do that. " + last.Text()), nil
	case last.Name == "lookup_order" && wantsRefund:
		apology := agenttest.Say("I am sorry about that. I will ask a colleague to approve a full refund.")
		call := agenttest.Call("refund", fmt.Sprintf(`{"order_id":%q,"amount":%v}`, id, orders[id].total))
		return agenttest.Together(apology, call), nil
	}
	return agenttest.Say(last.Text() + " Is there anything else that I can help you with today?"), nil
}

// unhurried is a model whose tokens come at a real one's pace, and are counted.
type unhurried struct{ agent.Model }

func (m unhurried) Generate(ctx context.Context, request agent.Request) (agent.Reply, error) {
	if send := request.OnToken; send != nil {
		request.OnToken = func(token string) error {
			if err := linger(ctx, 40*time.Millisecond); err != nil {
				return err
			}
			return send(token)
		}
	}
	reply, err := m.Model.Generate(ctx, request)
	reply.Usage = usageOf(request, reply)
	return reply, err
}

// support is an agent whose refunds need approval.
func support() *graph.Graph {
	return agent.MustNew(agent.Config{
		Name: "support", Model: unhurried{agenttest.Func(reply)}, Tools: []*tool.Tool{lookUpOrder, refund},
		Approval: agent.Approval{"refund": {Description: "A refund moves money, so it needs a person's approval."}},
	})
}
