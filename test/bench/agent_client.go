package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// agentClient keeps a connection for each chat, so that no server pays for new ones.
var agentClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}, Timeout: 3 * time.Minute}

// lastSeed gives each turn a reply of its own.
var lastSeed atomic.Int64

// post sends JSON, and returns the body of a reply whose status is 200.
func post(ctx context.Context, url string, body any) (io.ReadCloser, error) {
	text, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := agentClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer func() { _ = response.Body.Close() }()
		complaint, _ := io.ReadAll(response.Body) // the status is enough without it
		return nil, fmt.Errorf("%s answered %s: %.300s", request.URL.Path, response.Status, complaint)
	}
	return response.Body, nil
}

func postAndDecode(ctx context.Context, url string, body, reply any) error {
	stream, err := post(ctx, url, body)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	return json.NewDecoder(stream).Decode(reply)
}

// conversation is a thread on a server that has LangGraph's HTTP API.
type conversation struct {
	url, graph string
	// nested asks for the events of subgraphs, without which a nested agent's tokens are not streamed.
	nested bool
	// messages is how many the thread should hold.
	messages int
}

func newConversation(ctx context.Context, address, graph string) (*conversation, error) {
	var thread struct {
		ID string `json:"thread_id"`
	}
	threads := "http://" + address + "/threads"
	err := postAndDecode(ctx, threads, struct{}{}, &thread)
	return &conversation{url: threads + "/" + thread.ID, graph: graph}, err
}

type inputMessage struct {
	Role    string `json:"role"`
	Content any    `json:"content"`
}

// streamedTurn is what a client has read of a turn.
type streamedTurn struct {
	began      time.Time
	firstToken time.Duration
	tokens     []string
	// values is the root graph's last state.
	values []byte
	// text is the size of the question, the tool's result and the reply.
	text int
}

// turn adds any earlier messages and a question to the thread, and checks what is streamed back.
func (c *conversation) turn(ctx context.Context, earlier ...inputMessage) (*streamedTurn, error) {
	seed := int(lastSeed.Add(1))
	question := strconv.Itoa(seed)
	messages := slices.Concat(earlier, []inputMessage{{Role: "user", Content: question}})
	turn := &streamedTurn{began: time.Now()}
	stream, err := post(ctx, c.url+"/runs/stream", map[string]any{
		"assistant_id":     c.graph,
		"input":            map[string]any{"messages": messages},
		"stream_mode":      []string{"messages-tuple", "values"},
		"stream_subgraphs": c.nested,
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = stream.Close() }()
	if err := turn.read(stream); err != nil {
		return nil, err
	}
	const callResultAndReply = 3
	c.messages += len(messages) + callResultAndReply
	toolResult := seed + 1
	turn.text = len(question) + len(strconv.Itoa(toolResult)) + len(strings.Join(turn.tokens, ""))
	return turn, turn.check(toolResult, c.messages)
}

// read takes server-sent events until their stream ends. Both servers put an event's data on one line.
func (t *streamedTurn) read(stream io.Reader) error {
	const longestLine = 64 << 20
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, longestLine)
	var event string
	for lines.Scan() {
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(": "))
		switch string(field) {
		case "event":
			event = string(value)
		case "data":
			if err := t.take(event, value); err != nil {
				return err
			}
		}
	}
	return lines.Err()
}

type outputMessage struct {
	Type    string `json:"type"`
	Content any    `json:"content"`
}

func (t *streamedTurn) take(event string, data []byte) error {
	switch {
	case event == "error":
		return fmt.Errorf("the run failed: %.300s", data)
	case event == "values":
		t.values = append(t.values[:0], data...)
	case event == "messages" || strings.HasPrefix(event, "messages|"):
		var message [1]outputMessage // its metadata, which follows, is skipped
		if err := json.Unmarshal(data, &message); err != nil {
			return err
		}
		token, _ := message[0].Content.(string)
		// Python's chunks have the first type, and Go's the second.
		fromModel := message[0].Type == "AIMessageChunk" || message[0].Type == "ai"
		if !fromModel || token == "" {
			return nil
		}
		if len(t.tokens) == 0 {
			t.firstToken = time.Since(t.began)
		}
		t.tokens = append(t.tokens, token)
	}
	return nil
}

func (t *streamedTurn) check(seed, messages int) error {
	if len(t.tokens) != replyTokens {
		return fmt.Errorf("%d tokens arrived, not %d", len(t.tokens), replyTokens)
	}
	for index, token := range t.tokens {
		if want := replyToken(seed, index); token != want {
			return fmt.Errorf("token %d is %q, not %q", index, token, want)
		}
	}
	var state struct {
		Messages []outputMessage `json:"messages"`
	}
	if err := json.Unmarshal(t.values, &state); err != nil {
		return fmt.Errorf("the turn's last values: %w", err)
	}
	if len(state.Messages) != messages {
		return fmt.Errorf("the turn ended with %d messages, not %d", len(state.Messages), messages)
	}
	if reply := state.Messages[messages-1].Content; reply != strings.Join(t.tokens, "") {
		return fmt.Errorf("the state's last message is not what was streamed: %.100v", reply)
	}
	return nil
}
