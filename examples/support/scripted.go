package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
)

var anOrderID = regexp.MustCompile(`\b[A-Z]\d+\b`)

// scripted stands where a model would: it looks up the latest order named, and refunds it if asked.
var scripted agent.Model = agenttest.Func(func(_ context.Context, request agent.Request) (agent.Reply, error) {
	var question, id string
	for _, m := range request.Messages {
		if m.Role != agent.RoleUser {
			continue
		}
		question = strings.ToUpper(m.Text())
		if anOrderID.MatchString(question) {
			id = anOrderID.FindString(question)
		}
	}
	if id == "" {
		return agenttest.Say("Which order is it about? Try A1 or B2."), nil
	}
	switch last := request.Messages[len(request.Messages)-1]; {
	case last.Role != agent.RoleTool:
		return agenttest.Call("lookup_order", fmt.Sprintf(`{"order_id":%q}`, id)), nil
	case last.Status == agent.StatusError:
		return agenttest.Say("Sorry, that did not work. " + last.Text()), nil
	case last.Name == "lookup_order" && strings.Contains(question, "REFUND"):
		return agenttest.Call("refund", fmt.Sprintf(`{"order_id":%q,"amount":%v}`, id, orders[id].Total)), nil
	default:
		return agenttest.Say(last.Text() + "."), nil
	}
})
