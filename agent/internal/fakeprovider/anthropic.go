package fakeprovider

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	// The models that refuse a forced tool are those of langchain-anthropic 1.9.3. They bind their thinking too.
	newClaude = regexp.MustCompile(`fable-5-[12]|mythos-5-2|(opus|sonnet)-5-[56]|^deployment`)
	plainKey  = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)
	plainID   = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
	// These are among what schemautil.go, in Anthropic's Go SDK, takes out of a response's schema.
	bounds = regexp.MustCompile(`[^\\]"(minimum|maximum|minLength|maxLength|maxItems|multipleOf|oneOf)":`)
)

// claude follows a conversation, as Anthropic's page "Preserved thinking" describes.
type claude struct {
	*exchange
	// prefix signs all that has come so far, and place counts the blocks of the current turn.
	prefix string
	place  int
	marks  int
	// cached says that a marked prefix was marked in an earlier request too.
	cached bool
	open   []string
}

func (c *claude) pass(block object) {
	_, marked := block["cache_control"]
	delete(block, "cache_control")
	c.prefix = sign(c.prefix, block)
	c.place++
	if marked {
		c.marks++
		c.server.mu.Lock()
		defer c.server.mu.Unlock()
		c.cached = c.cached || c.server.cached[c.prefix]
		c.server.cached[c.prefix] = true
	}
}

// signature ties thinking to its place in its turn, and on new models to all that came before it.
func (c *claude) signature(thought string) string {
	if newClaude.MatchString(c.model) {
		return sign(thought, c.prefix)
	}
	return sign(thought, c.place)
}

func (x *exchange) anthropic() {
	c := &claude{exchange: x}
	c.checkSettings()
	turns := x.Body.Get("messages").Array()
	for i, turn := range turns {
		c.checkTurn(i, turn)
	}
	x.require(len(c.open) == 0, "`tool_use` ids were found without `tool_result` blocks immediately after")
	x.require(c.marks <= 4, "A maximum of 4 blocks with cache_control may be provided")
	x.require(x.fits(), "prompt is too long")
	if last := len(turns) - 1; last > 0 && x.Body.Get("thinking.type").Str == "enabled" {
		inLoop := turns[last].Get("content.0.type").Str == "tool_result"
		x.require(!inLoop || turns[last-1].Get("content.0.type").Str == "thinking",
			"messages.%d.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`", last-1)
	}
	if len(turns) == 0 || turns[len(turns)-1].Get("role").Str == "user" {
		c.place = 0
	}
	if say, accepted := x.decide(); accepted {
		c.reply(say)
	}
}

func (c *claude) checkSettings() {
	for i, t := range c.Body.Get("tools").Array() {
		c.Tools = append(c.Tools, t.Get("name").Str)
		schema := t.Get("input_schema")
		for _, keyword := range []string{"oneOf", "allOf", "anyOf"} {
			c.require(
				!schema.Get(keyword).Exists(),
				"tools.%d.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level",
				i,
			)
		}
		for key := range schema.Get("properties").Map() {
			c.require(plainKey.MatchString(key),
				"tools.%d.custom.input_schema.properties: Property keys should match pattern '%s'", i, plainKey)
		}
		c.pass(t.Value().(object))
	}
	for _, block := range c.Body.Get("system").Array() {
		c.Texts = append(c.Texts, block.Get("text").Str)
		c.pass(block.Value().(object))
	}
	c.Forced = slices.Contains([]string{"any", "tool"}, c.Body.Get("tool_choice.type").Str)
	c.require(!c.Forced || !newClaude.MatchString(c.model) && c.Body.Get("thinking.type").Str != "enabled",
		`tool_choice: type "tool" and "any" are not supported for this model.`)
	if schema := c.Body.Get("output_config.format.schema"); schema.Exists() {
		c.require(!bounds.MatchString(schema.Raw), "output_config.format.schema: a property is not supported")
		c.require(schema.Get("additionalProperties").Type == gjson.False,
			"output_config.format.schema: 'additionalProperties' must be explicitly set to false")
	}
}

func (c *claude) checkTurn(i int, turn gjson.Result) {
	c.place = 0
	awaited := c.open
	c.open = nil
	for j, block := range turn.Get("content").Array() {
		switch block.Get("type").Str {
		case "thinking":
			c.Thoughts++
			c.require(block.Get("signature").Str == c.signature(block.Get("thinking").Str),
				"messages.%d.content.%d: Invalid `signature` in `thinking` block.", i, j)
		case "tool_use":
			c.open = append(c.open, block.Get("id").Str)
			c.require(plainID.MatchString(block.Get("id").Str), "tool_use.id: String should match pattern")
		case "tool_result":
			at := slices.Index(awaited, block.Get("tool_use_id").Str)
			c.require(at >= 0, "unexpected `tool_use_id` found in `tool_result` blocks")
			awaited = slices.Delete(awaited, max(at, 0), at+1)
			c.Results = append(c.Results, block.Get("content.0.text").Str)
			for _, inner := range block.Get("content").Array() {
				c.checkContent(inner)
			}
		case "server_tool_use":
		default:
			c.checkContent(block)
		}
		c.pass(block.Value().(object))
	}
	c.require(len(awaited) == 0, "`tool_use` ids were found without `tool_result` blocks immediately after")
}

func (c *claude) checkContent(block gjson.Result) {
	kind := block.Get("type").Str
	if kind == "text" {
		c.Texts = append(c.Texts, block.Get("text").Str)
		c.require(
			strings.TrimSpace(block.Get("text").Str) != "",
			"text content blocks must contain non-whitespace text",
		)
		return
	}
	source := block.Get("source")
	c.Attachments = append(c.Attachments, cmp.Or(source.Get("data").Str, source.Get("url").Str))
	// The API reads the data, and refuses any whose type is not the one that is given.
	starts := map[string]string{"image image/png": "iVBOR", "document application/pdf": "JVBER"}
	start, known := starts[kind+" "+source.Get("media_type").Str]
	c.require(source.Get("type").Str == "url" || known && strings.HasPrefix(source.Get("data").Str, start),
		"%s does not match the provided media type", kind)
}

func (c *claude) reply(say Say) {
	used := object{"input_tokens": InputTokens}
	if c.cached {
		used = object{"input_tokens": InputTokens - CachedTokens, "cache_read_input_tokens": CachedTokens}
	}
	c.send(object{"type": "message_start", "message": object{"role": "assistant", "usage": used}})
	stop := "end_turn"
	for i, b := range say.Blocks {
		c.sendBlock(i, b)
		if b.Tool != "" {
			stop = "tool_use"
		}
	}
	stop = cmp.Or(strings.Replace(say.Stop, "length", "max_tokens", 1), stop)
	used = object{"output_tokens": OutputTokens, "output_tokens_details": object{"thinking_tokens": ReasoningTokens}}
	c.send(object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": used})
	c.send(object{"type": "message_stop"})
}

func (c *claude) sendBlock(index int, b Block) {
	start := func(block object) {
		c.send(object{"type": "content_block_start", "index": index, "content_block": block})
	}
	stream := func(kind, key, text string) {
		for _, half := range halves(text) {
			c.send(object{"type": "content_block_delta", "index": index, "delta": object{"type": kind, key: half}})
		}
	}
	switch {
	case b.Thought != "":
		start(object{"type": "thinking", "thinking": "", "signature": ""})
		stream("thinking_delta", "thinking", b.Thought)
		stream("signature_delta", "signature", c.signature(b.Thought))
		c.pass(object{"type": "thinking", "thinking": b.Thought, "signature": c.signature(b.Thought)})
	case b.Text != "":
		start(object{"type": "text", "text": ""})
		stream("text_delta", "text", b.Text)
		c.pass(object{"type": "text", "text": b.Text})
	default:
		block := object{"type": "tool_use", "id": c.newID("toolu_"), "name": b.Tool, "input": object{}}
		block["caller"] = object{"type": "direct"}
		args := b.Args
		if b.Search != "" {
			block = object{"type": "server_tool_use", "id": c.newID("srvtoolu_"), "name": "web_search"}
			args = encode(object{"query": b.Search})
		}
		start(block)
		stream("input_json_delta", "partial_json", args)
		block["input"] = gjson.Parse(args).Value()
		c.pass(block)
	}
	c.send(object{"type": "content_block_stop", "index": index})
}
