package deep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/filesearch"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
	"github.com/stepmesh/stepmesh/tool"
)

func (w workspace) tools() []*tool.Tool {
	tools := []*tool.Tool{
		fileTool("ls", "List the files and directories directly inside a directory. Paths start at /.", w.ls),
		fileTool("read_file", "Read lines of a text file. "+
			"The header says which lines follow, and the offset to go on from.", w.read),
		fileTool("write_file", "Create a file, or replace all of it. To change a part, use edit_file.", w.write),
		fileTool("edit_file", "Replace exact text in a file. "+
			"Read the file first, and quote enough to match only once.", w.edit),
		fileTool("delete", "Delete a file, or a directory with everything in it.", w.delete),
		fileTool("glob", "Find files by a pattern with *, **, ?, [ab] and {a,b}, newest first. "+
			"A pattern without / matches names at any depth.", w.glob),
		fileTool("grep", "Find literal text, not a regular expression, in files.", w.grep),
	}
	if sandbox, ok := w.backend.(Sandbox); ok {
		tools = append(tools, executeTool(sandbox))
	}
	return tools
}

// fileTool gives the model any failure as a mistake that it can act on.
func fileTool[In any](name, description string, run func(context.Context, In) (string, error)) *tool.Tool {
	return tool.New(name, description, func(ctx context.Context, in In) (tool.Result, error) {
		text, err := run(withSnapshot(ctx), in)
		if err != nil && ctx.Err() == nil && !errors.Is(err, graph.ErrPaused) {
			return tool.Mistake("Error: %v", err), nil
		}
		return tool.Text(text), err
	})
}

type fileArg struct {
	FilePath string `json:"file_path" jsonschema:"The path, starting with /."`
}

// notFound is worded for the model.
type notFound string

func (n notFound) Error() string { return fmt.Sprintf("File '%s' not found", string(n)) }

func explain(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return notFound(name)
	}
	return err
}

const defaultLines = 100

func (w workspace) read(ctx context.Context, in struct {
	fileArg
	Offset int `json:"offset,omitempty" jsonschema:"How many lines to skip."`
	Limit  int `json:"limit,omitempty" jsonschema:"The most lines to read. The default is 100."`
	Column int `json:"column,omitempty" jsonschema:"How many characters of the first line to skip, for a line that was cut."` //nolint:lll // a tag cannot be broken
}) (string, error) {
	name, err := w.permitted(ctx, "read_file", in.FilePath)
	if err != nil {
		return "", err
	}
	content, err := w.backend.Read(ctx, name)
	if err != nil {
		return "", explain(name, err)
	}
	text, readable := filesearch.Text(content)
	lines := filesearch.Lines(text)
	switch {
	case in.Offset < 0 || in.Limit < 0 || in.Column < 0:
		return "", errors.New("offset, limit and column must not be negative")
	case !readable:
		return "", fmt.Errorf("'%s' is not UTF-8 text", name)
	case len(lines) == 0:
		return fmt.Sprintf("The file '%s' is empty.", name), nil
	case in.Offset >= len(lines):
		return "", fmt.Errorf("the offset %d is past the end of '%s', which has %d lines", in.Offset, name, len(lines))
	}
	return page(lines, in.Offset, cmp.Or(in.Limit, defaultLines), in.Column), nil
}

func page(lines []string, offset, limit, column int) string {
	const headerRoom = 200
	shown := lines[offset:][:min(limit, len(lines)-offset)]
	room := filesearch.MaxChars - headerRoom
	note := ""
	shown[0] = shown[0][len(conversation.Head(shown[0], column)):]
	for i, line := range shown {
		size := utf8.RuneCountInString(line) + 1
		if size <= room {
			room -= size
			continue
		}
		shown = shown[:i]
		note = "\n[The output was cut here, for its size.]"
		if i == 0 {
			shown = []string{conversation.Head(line, room)}
			note = fmt.Sprintf("\n[The line was cut here. Go on with offset %d and column %d.]", offset, column+room)
		}
		break
	}
	end := offset + len(shown)
	more := ""
	if end < len(lines) {
		more = fmt.Sprintf(" | next offset %d", end)
	}
	header := fmt.Sprintf("@@ lines %d-%d of %d%s @@\n", offset+1, end, len(lines), more)
	return header + strings.Join(shown, "\n") + note
}

// changeable cleans a path that a tool is about to change. Calls of one reply run at once, each
// on the files as they were, so only the first of them may change a path.
func (w workspace) changeable(ctx context.Context, toolName, given string) (string, error) {
	name, err := w.permitted(ctx, toolName, given)
	if err != nil {
		return "", err
	}
	if name == "/" {
		return "", errors.New("the root directory itself cannot be changed")
	}
	messages, err := agent.Messages.Get(ctx)
	for _, earlier := range conversation.Pending(messages) {
		if earlier.ID == agent.CallOf(ctx).ID {
			break
		}
		if !slices.Contains(operations[earlier.Name], Write) {
			continue
		}
		other, valid := pathOf(earlier)
		if valid && (strings.HasPrefix(name+"/", other+"/") || strings.HasPrefix(other, name+"/")) {
			const format = "an earlier call of this reply changes '%s', so this one did not run; make it again now"
			return "", fmt.Errorf(format, other)
		}
	}
	return name, err
}

func (w workspace) save(ctx context.Context, name, content string) error {
	if len(content) > filesearch.MaxFileBytes {
		return fmt.Errorf("'%s' would be larger than the limit of %d bytes", name, filesearch.MaxFileBytes)
	}
	return w.backend.Write(ctx, name, []byte(content))
}

func (w workspace) write(ctx context.Context, in struct {
	fileArg
	Content string `json:"content"`
}) (string, error) {
	name, err := w.changeable(ctx, "write_file", in.FilePath)
	if err != nil {
		return "", err
	}
	err = w.save(ctx, name, in.Content)
	return "Updated file " + name, err
}

func (w workspace) edit(ctx context.Context, in struct {
	fileArg
	Old string `json:"old_string"`
	New string `json:"new_string"`
	All bool   `json:"replace_all,omitempty" jsonschema:"Replace every match."`
}) (string, error) {
	name, err := w.changeable(ctx, "edit_file", in.FilePath)
	if err != nil {
		return "", err
	}
	content, err := w.backend.Read(ctx, name)
	if err != nil {
		return "", explain(name, err)
	}
	text := string(content)
	// The model was shown the lines without their carriage returns.
	crlf := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
	if strings.Contains(text, "\r\n") && strings.Contains(text, crlf.Replace(in.Old)) {
		in.Old = crlf.Replace(in.Old)
		in.New = crlf.Replace(in.New)
	}
	n := strings.Count(text, in.Old)
	switch {
	case in.Old == "":
		return "", errors.New("old_string is empty")
	case n == 0:
		return "", fmt.Errorf("old_string was not found in '%s'", name)
	case n > 1 && !in.All:
		return "", fmt.Errorf("old_string occurs %d times in '%s'; quote more of the text, or set replace_all", n, name)
	case n*(len(in.New)-len(in.Old)) > filesearch.MaxFileBytes:
		return "", fmt.Errorf("the edit would add more than the limit of %d bytes", filesearch.MaxFileBytes)
	}
	err = w.save(ctx, name, strings.ReplaceAll(text, in.Old, in.New))
	return fmt.Sprintf("Successfully replaced %d instance(s) of the string in '%s'", n, name), err
}

func (w workspace) delete(ctx context.Context, in fileArg) (string, error) {
	name, err := w.changeable(ctx, "delete", in.FilePath)
	if err != nil {
		return "", err
	}
	err = w.backend.Delete(ctx, name)
	return "Deleted " + name, explain(name, err)
}

func executeTool(sandbox Sandbox) *tool.Tool {
	const usual, longest = 120, 3600
	const description = "Run a shell command in the sandbox. Gives its output and its exit code."
	t := fileTool("execute", description, func(ctx context.Context, in struct {
		Command string `json:"command"`
		Timeout int    `json:"timeout,omitempty" jsonschema:"Seconds, up to 3600. The default is 120."`
	}) (string, error) {
		if in.Timeout < 0 || in.Timeout > longest {
			return "", fmt.Errorf("the timeout must be from 1 to %d seconds", longest)
		}
		ctx, cancel := context.WithTimeout(ctx, time.Duration(cmp.Or(in.Timeout, usual))*time.Second)
		defer cancel()
		output, code, err := sandbox.Execute(ctx, in.Command)
		return fmt.Sprintf("%s\n[exit code %d]", strings.TrimRight(output, "\n"), code), err
	})
	t.UnsafeToRepeat = true
	return t
}
