package docs

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/cli"
)

// grammar lists each command, and each command with each of its own flags, as in "stepmesh run --thread".
type grammar []string

func askForGrammar(t *testing.T) grammar {
	t.Helper()
	output := must(os.Create(filepath.Join(t.TempDir(), "names")))
	defer output.Close()
	args := os.Args
	stdout := os.Stdout
	os.Args = []string{"stepmesh", "settings", "--names"}
	os.Stdout = output
	code := cli.Main()
	os.Args = args
	os.Stdout = stdout
	if code != 0 {
		t.Fatalf("stepmesh settings exited with %d", code)
	}
	return strings.Split(string(must(os.ReadFile(output.Name()))), "\n")
}

var (
	flagName = regexp.MustCompile(`--[a-z][a-z-]*[a-z]\b…?`)
	word     = regexp.MustCompile(`'[^']*'|\S+`)
	name     = regexp.MustCompile(`^[a-z][a-z-]*$`)
)

func (g grammar) isGroup(command string) bool {
	return slices.ContainsFunc(g, func(entry string) bool {
		rest, below := strings.CutPrefix(entry, command+" ")
		return below && !strings.HasPrefix(rest, "--")
	})
}

// check takes what follows "stepmesh". A word in capitals stands for an argument.
func (g grammar) check(line string) error {
	command := "stepmesh"
	words := word.FindAllString(line, -1)
	path := []string{command}
	for g.isGroup(command) {
		if len(words) == 0 || !name.MatchString(words[0]) {
			path = append(path, command+" list") // the default in a group
			break
		}
		command += " " + words[0]
		words = words[1:]
		if !slices.Contains(g, command) {
			return fmt.Errorf("there is no command %q", command)
		}
		path = append(path, command)
	}
	for _, arg := range words {
		if slices.Contains([]string{"--", "#", "|", "&"}, arg) {
			break
		}
		flag := flagName.FindString(arg)
		if flag != "" && !slices.ContainsFunc(path, func(at string) bool { return slices.Contains(g, at+" "+flag) }) {
			return fmt.Errorf("%q has no flag %s", command, flag)
		}
		if text := strings.Trim(arg, "'"); strings.HasPrefix(arg, "'{") && !json.Valid([]byte(text)) {
			return fmt.Errorf("%s is not JSON", arg)
		}
	}
	return nil
}

// commandLines finds the shell blocks' lines, the code in prose, and the commands in the examples' comments.
func commandLines(t *testing.T) (found []block) {
	t.Helper()
	for _, b := range blocks(t, "sh", "console") {
		for line := range strings.Lines(b.code) {
			for _, command := range regexp.MustCompile(` \| | && `).Split(line, -1) {
				found = append(found, block{b.page, strings.TrimPrefix(strings.TrimSpace(command), "$ ")})
			}
		}
	}
	for page, text := range pages() {
		for _, span := range inline.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
			found = append(found, block{page, span[1]})
		}
	}
	commandComment := regexp.MustCompile(`(?m)^(?://\t|# +)((?:stepmesh|go|make) .*)`)
	for page, text := range read("examples/*/main.go", "examples/*/*.yaml") {
		for _, comment := range commandComment.FindAllStringSubmatch(text, -1) {
			found = append(found, block{page, comment[1]})
		}
	}
	return found
}

func TestCommandsAndFlagsExist(t *testing.T) {
	g := askForGrammar(t)
	for _, wrong := range []string{"rum", "threads lst", "run g --threads t", "threads --ttl 1h", `run g '{"a":}'`} {
		if g.check(wrong) == nil {
			t.Fatalf("stepmesh %s passes", wrong)
		}
	}
	invocation := regexp.MustCompile(`^(?:\w+=\S+ )*(?:bin/)?stepmesh (.*)`)
	for _, line := range commandLines(t) {
		if found := invocation.FindStringSubmatch(line.code); found != nil {
			if err := g.check(found[1]); err != nil {
				t.Errorf("%s: %s: %v", line.page, line.code, err)
			}
		}
		// A flag that is named alone must belong to some command. An ellipsis stands for several.
		flag := flagName.FindString(line.code)
		foreign := strings.Contains(line.page, "conformance") || flag == "--api-key" // an MCP server's, in tools.md
		if flag != "" && strings.HasPrefix(line.code, flag) && !strings.HasSuffix(flag, "…") && !foreign &&
			!slices.ContainsFunc(g, func(entry string) bool { return strings.HasSuffix(entry, " "+flag) }) {
			t.Errorf("%s: no command has the flag %s", line.page, flag)
		}
	}
}

func TestTheCommandPageListsRealCommands(t *testing.T) {
	g := askForGrammar(t)
	page := string(must(os.ReadFile(filepath.Join(root, "docs/cli.md"))))
	tables, _, _ := strings.Cut(page, "\n### ")
	// A row's first cell names its commands, as in `runs get\|join THREAD`.
	firstCell := regexp.MustCompile("(?m)^\\| `([a-z-]+)((?: [a-z]+(?:\\\\\\|[a-z]+)*)?)(.*?)`")
	for _, row := range firstCell.FindAllStringSubmatch(tables, -1) {
		for verb := range strings.SplitSeq(strings.TrimSpace(row[2]), `\|`) {
			if err := g.check(row[1] + " " + verb + row[3]); err != nil {
				t.Errorf("%s: %v", row[0], err)
			}
		}
	}
	for _, entry := range g {
		words := strings.Fields(entry)
		if len(words) == 2 && name.MatchString(words[1]) && !strings.Contains(page, "`"+words[1]) {
			t.Errorf("docs/cli.md leaves out %s", entry)
		}
	}
}

func TestMakeTargetsAndPackagesExist(t *testing.T) {
	makefile := string(must(os.ReadFile(filepath.Join(root, "Makefile"))))
	targets := regexp.MustCompile(`^make((?: [a-z-]+\b)+)`)
	folder := regexp.MustCompile(`^go (?:run|install|test) .*?(\./[a-z/]+)(?:\s|\.\.\.|$)`)
	for _, line := range commandLines(t) {
		if found := targets.FindStringSubmatch(line.code); found != nil {
			for target := range strings.FieldsSeq(found[1]) {
				if !strings.Contains(makefile, "\n"+target+":") {
					t.Errorf("%s: there is no target %s", line.page, target)
				}
			}
		}
		if found := folder.FindStringSubmatch(line.code); found != nil {
			if _, err := os.Stat(filepath.Join(root, found[1])); err != nil {
				t.Errorf("%s: %s: %v", line.page, line.code, err)
			}
		}
	}
}
