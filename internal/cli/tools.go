package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

//nolint:lll // a struct tag cannot be broken
type toolsCommand struct {
	List   toolsListCommand   `cmd:"" default:"withargs" help:"List tools with their pools and workers. This is the default."`
	Get    toolsGetCommand    `cmd:"" help:"Show a tool, with the schema of its arguments."`
	Call   toolsCallCommand   `cmd:"" help:"Call a tool and print its result."`
	Delete toolsDeleteCommand `cmd:"" help:"Forget a tool that is no longer hosted."`
}

type hostedTool struct {
	spec    *pb.ToolSpec
	workers uint32
}

func (t hostedTool) MarshalJSON() ([]byte, error) {
	text, err := jsontext.Marshal(forJSON(t.spec))
	if err != nil {
		return nil, err
	}
	workers := jsontext.Member{Key: "workers", Value: fmt.Append(nil, t.workers)}
	return jsontext.Object(append(jsontext.Members(text), workers)...), nil
}

type toolsListCommand struct{}

func (*toolsListCommand) Run(ctx context.Context, s *session) error {
	found, err := s.mesh.Tools(ctx)
	if err != nil {
		return err
	}
	tools := func(yield func(hostedTool, error) bool) {
		for _, t := range found.GetTools() {
			if !yield(hostedTool{t, found.GetWorkers()[t.GetName()]}, nil) {
				return
			}
		}
	}
	list := listing[hostedTool]{noun: "tools", header: []string{"TOOL", "POOL", "WORKERS", "DESCRIPTION"}, row: toolRow}
	return list.print(s, tools, noLimit)
}

func toolRow(t hostedTool) []string {
	summary, _, _ := strings.Cut(strings.TrimSpace(t.spec.GetDescription()), "\n")
	return []string{t.spec.GetName(), t.spec.GetPool(), fmt.Sprint(t.workers), brief(strings.TrimSpace(summary))}
}

type toolArg struct {
	Tool string `arg:"" help:"The tool's name."`
}

func (a toolArg) fetch(ctx context.Context, s *session) (hostedTool, error) {
	found, err := s.mesh.Tools(ctx, a.Tool)
	if err != nil {
		return hostedTool{}, err
	}
	return hostedTool{found.GetTools()[0], found.GetWorkers()[a.Tool]}, nil
}

type toolsGetCommand struct{ toolArg }

func (c *toolsGetCommand) Run(ctx context.Context, s *session) error {
	t, err := c.fetch(ctx, s)
	if err != nil {
		return err
	}
	if s.JSON {
		s.out.json(t)
		return nil
	}
	s.details([][]string{
		{"tool", t.spec.GetName()},
		{"pool", t.spec.GetPool()},
		{"workers", fmt.Sprint(t.workers)},
		{"unsafe to repeat", fmt.Sprint(t.spec.GetUnsafeToRepeat())},
	})
	if t.spec.GetDescription() != "" {
		s.out.paragraph(t.spec.GetDescription())
	}
	if len(t.spec.GetInputSchema()) > 0 {
		s.out.value(t.spec.GetInputSchema())
	}
	return nil
}

type toolsCallCommand struct {
	toolArg
	Arguments string `arg:"" optional:"" help:"A JSON object, @FILE, or - for standard input. Default {}."`
}

func (c *toolsCallCommand) Run(ctx context.Context, s *session) error {
	args, err := s.readJSON("the argument object", c.Arguments)
	if err != nil {
		return err
	}
	if args == nil {
		args = json.RawMessage("{}")
	}
	t, err := c.fetch(ctx, s)
	if err != nil {
		return err
	}
	if t.workers == 0 {
		s.note("waiting: no worker hosts %s in pool %q", t.spec.GetName(), t.spec.GetPool())
	}
	result, err := s.mesh.CallTool(ctx, c.Tool, args)
	if err != nil {
		if ctx.Err() != nil {
			s.note("The call may still run.")
		}
		return err
	}
	if s.JSON {
		s.out.json(result)
	} else {
		for line := range strings.Lines(readable(gjson.ParseBytes(result.Content))) {
			s.out.paragraph(strings.TrimRight(line, "\r\n"))
		}
	}
	if result.IsError {
		return exitFailed
	}
	return nil
}

// readable gives the content of a result or a message, with a mark for each block that is not text.
func readable(content gjson.Result) string {
	var parts []string
	for _, block := range content.Array() {
		switch kind := block.Get("type").Str; {
		case !block.IsObject():
			parts = append(parts, block.String())
		case kind == "text":
			parts = append(parts, block.Get("text").Str)
		default:
			parts = append(parts, "["+strings.TrimSpace(kind+" "+block.Get("mime_type").Str)+"]")
		}
	}
	return strings.Join(parts, "\n")
}

type toolsDeleteCommand struct{ toolArg }

func (c *toolsDeleteCommand) Run(ctx context.Context, s *session) error {
	t, err := c.fetch(ctx, s)
	if err == nil {
		err = s.mesh.DeleteTool(ctx, c.Tool)
	}
	if err != nil {
		return err
	}
	s.confirm(map[string]any{"deleted": c.Tool}, "Deleted tool %s.", c.Tool)
	if t.workers > 0 {
		s.note("A worker still hosts it, and will register it again when it next connects.")
	}
	return nil
}
