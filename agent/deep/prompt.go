package deep

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/filesearch"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
)

// promptSection adds to the system prompt a text that is loaded once in a thread.
func promptSection(name, keyName string, load func(context.Context) (string, error)) agent.Middleware {
	key := agent.Key[*string]{Name: keyName, Reducer: "overwrite", Private: true}
	return agent.Middleware{
		Name:     name,
		Channels: []agent.Channel{key.Channel()},
		WrapModel: func(ctx context.Context, call agent.ModelCall, next agent.ModelHandler) (agent.Reply, error) {
			section, err := key.Get(ctx)
			if err == nil && section == nil {
				section = new(string)
				*section, err = load(withSnapshot(ctx))
				if err == nil {
					err = agent.Write(ctx, key.Set(section))
				}
			}
			if err != nil {
				return agent.Reply{}, err
			}
			call.System = conversation.Paragraphs(call.System, *section)
			return next(ctx, call)
		},
	}
}

var htmlComment = regexp.MustCompile(`(?s)<!--.*?-->`)

func memory(backend Backend, files []string) agent.Middleware {
	return promptSection("MemoryMiddleware", "memory_prompt", func(ctx context.Context) (string, error) {
		var parts, names []string
		for _, name := range files {
			name, _ = filesearch.Clean(name) // New has checked it
			names = append(names, name)
			content, err := backend.Read(ctx, name)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return "", fmt.Errorf("the memory file %s: %w", name, err)
			}
			text, _ := filesearch.Text(content)
			text = strings.Join(filesearch.Lines(text), "\n")
			text = htmlComment.ReplaceAllString(text, "")
			parts = append(parts, name+"\n"+strings.TrimSpace(text))
		}
		const format = "<agent_memory>\n%s\n</agent_memory>\n\nThat is your memory, from %s. " +
			"When you learn something that will matter in later conversations, add it there with edit_file, " +
			"or with write_file if the file is missing. Never put secrets in it."
		return fmt.Sprintf(format, conversation.Paragraphs(parts...), strings.Join(names, " and ")), nil
	})
}

func skills(backend Backend, sources []string) agent.Middleware {
	m := promptSection("SkillsMiddleware", "skills_prompt", func(ctx context.Context) (string, error) {
		entries := map[string]string{}
		for _, source := range sources {
			source, _ = filesearch.Clean(source) // New has checked it
			children, err := backend.List(ctx, source, childrenOnly)
			if err != nil {
				return "", fmt.Errorf("the skills in %s: %w", source, err)
			}
			for _, child := range slices.DeleteFunc(children, func(e Entry) bool { return !e.IsDir }) {
				name := path.Base(child.Path)
				file := path.Join(child.Path, "SKILL.md")
				if description, err := describeSkill(ctx, backend, name, file); err == nil {
					entries[name] = fmt.Sprintf("- %s: %s (%s)", name, description, file)
				} else if !errors.Is(err, fs.ErrNotExist) {
					slog.WarnContext(ctx, "a skill is skipped", "file", file, "reason", err)
				}
			}
		}
		if len(entries) == 0 {
			return "", nil
		}
		lines := []string{
			"You have these skills. When one fits the work, read its file with read_file first, and follow it.",
		}
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			lines = append(lines, entries[name])
		}
		return strings.Join(lines, "\n"), nil
	})
	m.Err = checkPaths(sources)
	return m
}

var (
	frontMatter = regexp.MustCompile(`(?s)\A\s*---[ \t]*\r?\n(.*?\n)---[ \t]*(\r?\n|\z)`)
	skillName   = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{Nd}-]{1,64}$`)
)

const maxDescriptionChars = 1024

var errNoFrontMatter = errors.New("it does not start with valid YAML between two lines of ---")

func describeSkill(ctx context.Context, backend Backend, name, file string) (string, error) {
	content, err := backend.Read(ctx, file)
	if err != nil {
		return "", err
	}
	if len(content) > filesearch.MaxFileBytes {
		return "", errors.New("it is larger than 10 MiB")
	}
	text, _ := filesearch.Text(content)
	found := frontMatter.FindStringSubmatch(text)
	if found == nil {
		return "", errNoFrontMatter
	}
	var head struct{ Name, Description string }
	if err := yaml.Unmarshal([]byte(found[1]), &head); err != nil {
		return "", errNoFrontMatter
	}
	description := strings.Join(strings.Fields(head.Description), " ")
	if head.Name != name || !skillName.MatchString(name) || description == "" {
		return "", errors.New("it needs a description, and the name of its directory, " +
			"in up to 64 lowercase letters, digits and hyphens")
	}
	return conversation.Head(description, maxDescriptionChars), nil
}
