package httpapi

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// agentAssistant finds the assistant that an A2A request is for. Anyone may run a graph's own.
func (c *call) agentAssistant() (*pb.Assistant, error) {
	name := cmp.Or(c.r.PathValue("assistant_id"), c.query("assistant_id"))
	if name == "" {
		return nil, invalid("assistant_id is required; give a graph's name, or an assistant's id")
	}
	found, err := c.findAssistant(name)
	if err != nil {
		return nil, err
	}
	if found.GetId() == agentserver.DefaultID(found.GetGraph()) {
		return found, nil
	}
	if err := c.authorizeIfGuarded(assistantRead(found.GetId())); err != nil {
		return nil, err
	}
	if !c.maySeeAssistant(found) {
		return nil, noAssistant(name)
	}
	return found, nil
}

// agentCard can be read by clients of both versions of the protocol.
func (c *call) agentCard(*none) (dict, error) {
	a, err := c.agentAssistant()
	if err != nil {
		return nil, err
	}
	called, err := c.signatureOf(a, enoughToCall)
	if err != nil {
		return nil, err
	}
	modes := []string{"application/json"}
	if called.chat != "" {
		modes = []string{"text/plain", "application/json"}
	}
	address := c.publicURL("/a2a/" + url.PathEscape(a.GetId()))
	card := &a2a.AgentCard{
		Name:        a.GetName(),
		Description: descriptionOf(a),
		Version:     strconv.FormatUint(uint64(a.GetVersion()), 10),
		SupportedInterfaces: []*a2a.AgentInterface{
			a2a.NewAgentInterface(address, a2a.TransportProtocolJSONRPC),
			{URL: address, ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2av0.Version},
		},
		Capabilities:       a2a.AgentCapabilities{Streaming: true},
		DefaultInputModes:  modes,
		DefaultOutputModes: modes,
		Skills: []a2a.AgentSkill{
			{ID: a.GetId(), Name: a.GetName(), Description: descriptionOf(a), Tags: []string{a.GetGraph()}},
		},
	}
	// What a project's auth wants of its users is known only to its code.
	if c.Keys.Authenticates() && !c.project.Settings().GetAuth() {
		card.SecuritySchemes = a2a.NamedSecuritySchemes{"bearer": a2a.HTTPAuthSecurityScheme{Scheme: "bearer"}}
		card.SecurityRequirements = a2a.SecurityRequirementsOptions{{"bearer": {}}}
	}
	return a2av0.NewStaticAgentCardProducer(card).(a2asrv.AgentCardJSONProducer).CardJSON(c.ctx)
}

// publicURL is where the caller finds one of the API's paths.
func (c *call) publicURL(path string) string {
	scheme := "http"
	if c.r.TLS != nil || strings.HasPrefix(c.r.Header.Get("X-Forwarded-Proto"), "https") {
		scheme = "https"
	}
	forwarded, _, _ := strings.Cut(c.r.Header.Get("X-Forwarded-Host"), ",")
	host := cmp.Or(strings.TrimSpace(forwarded), c.r.Host)
	return scheme + "://" + host + c.project.Settings().GetWeb().GetMountPrefix() + path
}
