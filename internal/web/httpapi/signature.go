package httpapi

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// signature is how an assistant is called as a tool or as an agent.
type signature struct {
	// input is the JSON Schema of its graph's input.
	input dict
	// chat is the key of the input that holds messages, or empty.
	chat string
	// unknown is why no worker could say what a factory's graph takes.
	unknown error
}

// signatureOf goes by the spec alone if no worker can describe the graph, so that one graph cannot fail a whole list.
// Unless the whole schema is wanted, no worker is asked about a graph whose spec shows that it is a chat.
func (c *call) signatureOf(a *pb.Assistant, wanted detail) (signature, error) {
	g, err := c.graphSpec("", a.GetGraph(), "")
	if err != nil {
		return signature{}, err
	}
	s := signature{input: dict(schemaOf(g, g.GetInput())), chat: messagesChannel(g)}
	if c.isDescribedByWorker(g) && (wanted == wholeSchema || s.chat == "") {
		described, err := c.about("", "").askWorker(a, g, &pb.Describe{Aspect: pb.Describe_ASPECT_SCHEMAS})
		if input := dict(described).Get("input_schema"); jsontext.IsObject(input) {
			s.input = dict(input)
		}
		if g.GetFactory() {
			s.unknown = err
		}
	}
	// A LangGraph program may have a reducer of its own for messages, and a factory's channels are not known yet.
	named := gjson.GetBytes(s.input, "properties.messages")
	holdsText := named.Get("type").Str == "string" || named.Get("items.type").Str == "string"
	if s.chat == "" && g.GetTaggedValues() && named.Exists() && !holdsText {
		s.chat = "messages"
	}
	return s, nil
}

// detail says how much of a signature is wanted.
type detail int

const (
	enoughToCall detail = iota
	wholeSchema
)

// messagesChannel prefers the usual name, if the input has several.
func messagesChannel(g *pb.GraphSpec) (found string) {
	for _, channel := range g.GetChannels() {
		name := channel.GetName()
		isChat := channel.GetReducer() == pb.Reducer_REDUCER_MESSAGES && spec.Selects(g.GetInput(), name)
		if isChat && !g.GetInput().GetBare() && (found == "" || name == "messages") {
			found = name
		}
	}
	return found
}

func (s signature) takesObject() bool { return s.input.Text("type") == "object" }

// said gives the part of an input in which a user says a text.
func (s signature) said(text string) dict {
	return encode(fields{s.chat: []fields{{"type": "human", "content": text}}})
}

// messagesIn lists the messages of an output.
func (s signature) messagesIn(output []byte) [][]byte {
	if s.chat == "" {
		return nil
	}
	return jsontext.Items(dict(output).Get(s.chat))
}

// answerIn gives the text of an output's last message, if that is a model's or a tool's. A tool has the last word
// after a structured response, or if it returns directly.
func (s signature) answerIn(output []byte) string {
	messages := s.messagesIn(output)
	if len(messages) == 0 {
		return ""
	}
	last := messages[len(messages)-1]
	if !isFromModel(last) && dict(last).Text("type") != "tool" {
		return ""
	}
	return textOf(last)
}

// besidesChat gives the rest of an output, or nothing if there is no more.
func (s signature) besidesChat(output []byte) raw {
	if !jsontext.IsObject(output) {
		return forCaller(output)
	}
	rest := slices.DeleteFunc(jsontext.Members(output), func(m jsontext.Member) bool {
		return s.chat != "" && (m.Key == s.chat || !present(m.Value))
	})
	if len(rest) == 0 {
		return nil
	}
	return forCaller(jsontext.Object(rest...))
}

// forCaller is a graph's value as it may go to whoever called the graph as a tool or as an agent.
func forCaller(value []byte) raw { return langchain.WithoutPrivate(value) }

func isFromModel(message []byte) bool {
	kind := dict(message).Text("type")
	return kind == "ai" || kind == "AIMessageChunk"
}

// textOf joins the text of a message, whose content may be a list of blocks.
func textOf(message []byte) string {
	content := gjson.GetBytes(message, "content")
	if !content.IsArray() {
		return content.Str
	}
	var text strings.Builder
	for _, block := range content.Array() {
		if block.Get("type").Str == "text" {
			block = block.Get("text")
		}
		text.WriteString(block.Str)
	}
	return text.String()
}
