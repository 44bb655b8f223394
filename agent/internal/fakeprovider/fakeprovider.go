// Package fakeprovider has servers for tests that refuse what the model providers refuse. Each rule names
// its source. The servers share no code with the clients.
package fakeprovider

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// Key is the one that the servers take.
const Key = "sk-fake-0123456789abcdef"

// Block is a part of a reply: reasoning, text, or a call of Tool. A Search is a tool that the provider runs.
type Block struct{ Thought, Text, Tool, Args, Search string }

// Say is a reply. Stop is empty for a usual end, or else "length", "refusal" or "pause_turn".
type Say struct {
	Blocks []Block
	Stop   string
}

// Heard is a request that was accepted, in the same form for every API.
type Heard struct {
	Body  gjson.Result
	Path  string
	Tools []string
	// Forced says that the model must call a tool.
	Forced bool
	// Texts has the system prompt and the messages. Results has what tools gave.
	Texts, Results []string
	// Attachments has the data or the URL of each.
	Attachments []string
	// Thoughts counts the pieces of earlier reasoning that came back.
	Thoughts int
}

// Mentions reports whether the system prompt or a message has some words.
func (h Heard) Mentions(words string) bool {
	return slices.ContainsFunc(h.Texts, func(text string) bool { return strings.Contains(text, words) })
}

// Server plays a provider. Set its fields before the first request.
type Server struct {
	URL string
	// Window is the most bytes of a request, unless it is 0.
	Window int

	provider string
	brain    func(Heard) Say

	mu       sync.Mutex
	heard    []Heard
	refusals []string
	cached   map[string]bool
	ids      int
}

// Start serves as "anthropic", "openai", "azure", "gemini", "openrouter", "ollama", "vllm" or "deepseek".
func Start(t *testing.T, provider string, brain func(Heard) Say) *Server {
	s := &Server{provider: provider, brain: brain, cached: map[string]bool{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Client sends every request to the server, whichever host it names.
func (s *Server) Client() *http.Client { return ClientFor(s.URL) }

// ClientFor is [Server.Client] for another process.
func ClientFor(address string) *http.Client { return &http.Client{Transport: detour(address)} }

type detour string

func (d detour) RoundTrip(request *http.Request) (*http.Response, error) {
	to, err := url.Parse(string(d))
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.URL.Scheme = to.Scheme
	request.URL.Host = to.Host
	return http.DefaultTransport.RoundTrip(request)
}

// Heard lists the requests that were accepted.
func (s *Server) Heard() []Heard {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.heard)
}

// Last is the last of them.
func (s *Server) Last() Heard {
	all := s.Heard()
	return all[len(all)-1]
}

// Refusals lists why the others were not.
func (s *Server) Refusals() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refusals)
}

type object = map[string]any

// exchange is one request.
type exchange struct {
	Heard
	server *Server
	w      http.ResponseWriter
	model  string
	// refusal is the first rule that the request breaks, and param the part that breaks it.
	refusal, param string
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	x := &exchange{Heard: Heard{Body: gjson.ParseBytes(body), Path: r.URL.Path}, server: s, w: w}
	x.model = x.Body.Get("model").Str
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if s.provider == "azure" { // OpenAI's Go SDK sends it only this header
		key = r.Header.Get("Api-Key") + r.Header.Get("Authorization")
	}
	deployment := strings.HasPrefix(x.Path, "/openai/deployments/")
	switch {
	case key != Key && s.provider != "ollama":
		x.refusal = fmt.Sprintf("Incorrect API key provided: %.6s****%s.", key, key[max(len(key)-4, 0):])
		x.refuse(http.StatusUnauthorized)
	case deployment && r.URL.Query().Get("api-version") == "":
		x.refusal = "Resource not found"
		x.refuse(http.StatusNotFound)
	case x.Path == "/v1/messages":
		x.anthropic()
	case x.Path == "/v1/responses" || x.Path == "/openai/v1/responses":
		x.responses()
	case x.Path == "/api/chat":
		x.ollama()
	case strings.HasSuffix(x.Path, "/embeddings") || x.Path == "/api/embed":
		x.embeddings()
	case strings.HasSuffix(x.Path, "/chat/completions"):
		x.chat()
	default:
		http.NotFound(w, r)
	}
}

// require notes a broken rule.
func (x *exchange) require(kept bool, format string, args ...any) {
	if !kept && x.refusal == "" {
		x.refusal = fmt.Sprintf(format, args...)
	}
}

func (x *exchange) fits() bool { return x.server.Window == 0 || len(x.Body.Raw) <= x.server.Window }

func (x *exchange) refuse(status int) {
	x.server.mu.Lock()
	x.server.refusals = append(x.server.refusals, x.refusal)
	x.server.mu.Unlock()
	var body any = object{"error": object{"type": "invalid_request_error", "message": x.refusal, "param": x.param}}
	switch x.server.provider {
	case "gemini":
		body = []any{body}
	case "ollama":
		body = object{"error": x.refusal}
	case "openrouter":
		body = object{"error": object{"message": "Provider returned error", "metadata": object{"raw": x.refusal}}}
	}
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
	fmt.Fprint(x.w, encode(body))
}

// Damaged is a PNG file of which only the signature is whole. Providers decode an image, and refuse such a one.
const Damaged = "iVBORw0KGgoA"

// decide refuses the request, or else gives the reply to stream.
func (x *exchange) decide() (say Say, accepted bool) {
	x.require(!slices.Contains(x.Attachments, Damaged), "Could not process image")
	if x.refusal != "" {
		x.refuse(http.StatusBadRequest)
		return say, false
	}
	x.server.mu.Lock()
	x.server.heard = append(x.server.heard, x.Heard)
	x.server.mu.Unlock()
	x.w.Header().Set("Content-Type", "text/event-stream")
	return x.server.brain(x.Heard), true
}

func (x *exchange) newID(prefix string) string {
	x.server.mu.Lock()
	defer x.server.mu.Unlock()
	x.server.ids++
	return fmt.Sprint(prefix, x.server.ids)
}

func (x *exchange) send(event object) {
	if kind, named := event["type"]; named {
		fmt.Fprintf(x.w, "event: %s\n", kind)
	}
	fmt.Fprintf(x.w, "data: %s\n\n", encode(event))
}

func encode(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// sign stands for a provider's signature of some values, whatever the order of their keys.
func sign(values ...any) string { return fmt.Sprintf("%.10x", sha256.Sum256([]byte(encode(values)))) }

// halves splits text as a stream would.
func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

// Every reply reports these counts of tokens.
const (
	InputTokens     = 100
	CachedTokens    = 60
	OutputTokens    = 10
	ReasoningTokens = 4
)
