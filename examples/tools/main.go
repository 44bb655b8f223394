// Command tools is a tool service with two Go tools. With STEPMESH_TOOLSVC_CONFIG=tools.yaml, it
// also hosts the MCP server and the HTTP tool in that file.
//
//	go run ./examples/tools
//	stepmesh tools call count_words '{"text": "one two three"}'
package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
	"github.com/stepmesh/stepmesh/toolsvc"
)

type document struct {
	Text string `json:"text" jsonschema:"The text whose words to count."`
}

func countWords(_ context.Context, in document) (int, error) {
	return len(strings.Fields(in.Text)), nil
}

type printJob struct {
	Pages int `json:"pages" jsonschema:"How many pages to print, from 1 to 100."`
}

// printPages stands for slow work that must not happen twice.
func printPages(ctx context.Context, in printJob) (tool.Result, error) {
	if in.Pages < 1 || in.Pages > 100 {
		return tool.Mistake("Error: pages must be from 1 to 100."), nil
	}
	for page := 1; page <= in.Pages; page++ {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return tool.Result{}, ctx.Err()
		}
		if err := graph.Emit(ctx, map[string]int{"progress": page, "total": in.Pages}); err != nil {
			return tool.Result{}, err
		}
	}
	return tool.Text(fmt.Sprintf("Printed %d pages.", in.Pages)), nil
}

func tools() []*tool.Tool {
	printer := tool.New("print_pages", "Prints pages on the office printer.", printPages)
	printer.Pool = "printer"
	printer.Concurrency = 1
	printer.Timeout = time.Minute
	printer.UnsafeToRepeat = true
	return []*tool.Tool{tool.New("count_words", "Counts the words of a text.", countWords), printer}
}

func main() { toolsvc.Main(tools()...) }
