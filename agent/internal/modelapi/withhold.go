package modelapi

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
)

// standing is a message's place in the order in which attachments are withheld from a provider that refuses a
// request. Providers seldom say which one is at fault, so the likeliest go first.
type standing int

const (
	// passedOver is a user's message that got no reply before the next one came, as when its run failed.
	passedOver standing = iota + 1
	earlierResult
	latestResult
	answered
	// current is what the user has just sent. Its attachments are never withheld.
	current
)

func standingsOf(messages []graph.Message) []standing {
	standings := make([]standing, len(messages))
	// These describe what follows the message at hand.
	var userMessages int
	var anyReply, finalReply, replyIsNext bool
	for i, m := range slices.Backward(messages) {
		switch {
		case m.Role == agent.RoleTool && anyReply:
			standings[i] = earlierResult
		case m.Role == agent.RoleTool:
			standings[i] = latestResult
		case m.Role == agent.RoleUser && userMessages > 0 && !replyIsNext:
			standings[i] = passedOver
		case m.Role == agent.RoleUser && userMessages > 0, finalReply:
			standings[i] = answered
		case userMessages > 1: // a system message comes together with the user's message after it
			standings[i] = answered
		default:
			standings[i] = current
		}
		switch m.Role {
		case agent.RoleUser:
			userMessages++
			replyIsNext = false
		case agent.RoleAssistant:
			anyReply = true
			finalReply = finalReply || len(Calls(m)) == 0
			replyIsNext = true
		}
	}
	return standings
}

// attachmentsIn describes each attachment that a user or a tool has given, by the standing of its message.
func attachmentsIn(messages []graph.Message) map[standing][]string {
	found := map[standing][]string{}
	for i, place := range standingsOf(messages) {
		m := messages[i]
		if m.Role != agent.RoleUser && m.Role != agent.RoleTool {
			continue
		}
		for _, part := range partsOf(m) {
			if part.Kind != Text {
				found[place] = append(found[place], describe(part, m))
			}
		}
	}
	return found
}

var aboutAttachment = regexp.MustCompile(`(?i)image|audio|\bpdf\b|multimodal`)

// mayBeOfAttachment reports whether an attachment could be the cause. A failure that may pass by itself must say
// so, or else a model would lose its attachments to an outage.
func (e *ProviderError) mayBeOfAttachment() bool {
	switch e.Status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType,
		http.StatusUnprocessableEntity:
		return true
	case http.StatusOK, http.StatusNotFound, http.StatusInternalServerError:
		return aboutAttachment.MatchString(e.Message)
	}
	return false
}

// withholdMore has the terms leave out the next attachments after a refusal. It returns those, or else the
// refusal, to which it adds the attachments that the user has just sent.
func (t *Terms) withholdMore(messages []graph.Message, refusal error) (withheld []string, _ error) {
	attachments := attachmentsIn(messages)
	last := answered
	if errors.Is(refusal, agent.ErrContextOverflow) { // what the model has seen is for a summary to shorten
		last = passedOver
	}
	for t.withheld < last {
		t.withheld++
		if more := attachments[t.withheld]; len(more) > 0 {
			return more, nil
		}
	}
	if len(attachments[current]) == 0 {
		return nil, refusal
	}
	const format = "%w; if the cause is the %.1000s, send a new message without it, or with it in another form"
	return nil, fmt.Errorf(format, refusal, strings.Join(attachments[current], " or the "))
}
