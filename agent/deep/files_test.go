package deep_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/agent/deep"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
)

func TestMain(m *testing.M) { Main(m) }

var done = agenttest.Say("Done.")

// caller makes the calls that the user's message lists, as `tool {args}`. Each line is a reply,
// and " & " joins the calls of one.
func caller() *agenttest.Model {
	return agenttest.Func(func(_ context.Context, r agent.Request) (agent.Reply, error) {
		last := conversation.Last(r.Messages, agent.RoleUser)
		lines := strings.Split(r.Messages[last].Content, "\n")
		for _, m := range r.Messages[last:] {
			if m.Role == agent.RoleAssistant {
				lines = lines[1:]
			}
		}
		if len(lines) == 0 {
			return done, nil
		}
		var calls []agent.Reply
		for call := range strings.SplitSeq(lines[0], " & ") {
			name, args, _ := strings.Cut(call, " ")
			calls = append(calls, agenttest.Call(name, args))
		}
		return agenttest.Together(calls...), nil
	})
}

// expect takes pairs of a reply and its results, which are joined by " & ". A want that starts
// with "~" is a part of an error.
func expect(t *testing.T, e *Env, thread string, pairs ...string) Result {
	t.Helper()
	var script []string
	for pair := range slices.Chunk(pairs, 2) {
		script = append(script, pair[0])
	}
	result := e.Ask(thread, strings.Join(script, "\n"))
	messages := result.Output.Messages
	messages = messages[conversation.Last(messages, agent.RoleUser)+1:]
	for pair := range slices.Chunk(pairs, 2) {
		for i, want := range strings.Split(pair[1], " & ") {
			got := messages[1+i]
			fits := got.Content == want
			if part, isError := strings.CutPrefix(want, "~"); isError {
				fits = got.Status == agent.StatusError && strings.HasPrefix(got.Content, "Error: ") &&
					strings.Contains(got.Content, part)
			}
			if !fits {
				t.Errorf("%.200s gave %.300q, want %.300q", pair[0], got.Content, want)
			}
		}
		messages = messages[1+len(messages[0].ToolCalls):]
	}
	return result
}

func write(name, content string) string {
	return fmt.Sprintf(`write_file {"file_path":%q,"content":%q}`, name, content)
}
func read(name string) string   { return fmt.Sprintf(`read_file {"file_path":%q}`, name) }
func remove(name string) string { return fmt.Sprintf(`delete {"file_path":%q}`, name) }

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func over(t *testing.T, config deep.Config) *Env {
	t.Helper()
	return Deep(t, agent.Config{Model: caller()}, config)
}

func TestEveryBackendBehavesAlike(t *testing.T) {
	t.Parallel()
	for name, backend := range map[string]deep.Backend{
		"state": deep.InState(), "store": deep.InStore("files"), "disk": deep.Disk(t.TempDir()),
		"routed": deep.Route(deep.InState(), map[string]deep.Backend{"/docs/deep/": deep.Disk(t.TempDir())}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expect(t, over(t, deep.Config{Backend: backend}), "",
				`grep {"pattern":"a"} & glob {"pattern":"*"}`, "No matches found & No files found",
				write("a.md", "one\ntwo a.b\ntwo\n")+" & "+write("/docs/deep/笔记.txt", "x\r\ntwo\r\n")+" & "+
					write("/docs/.env", "two")+" & "+write("/docs/x/empty", ""),
				"Updated file /a.md & Updated file /docs/deep/笔记.txt & "+
					"Updated file /docs/.env & Updated file /docs/x/empty",
				`ls {"path":"/"} & ls {"path":"/docs/"} & ls {"path":"/nowhere"}`,
				"['/a.md', '/docs/'] & ['/docs/.env', '/docs/deep/', '/docs/x/'] & No files found",
				`read_file {"file_path":"/a.md","limit":2} & read_file {"file_path":"/a.md","offset":2} & `+
					`read_file {"file_path":"/a.md","offset":3} & read_file {"file_path":"/a.md","offset":-1}`,
				"@@ lines 1-2 of 3 | next offset 2 @@\none\ntwo a.b & @@ lines 3-3 of 3 @@\ntwo & "+
					"~past the end & ~negative",
				read("/docs/x/empty")+" & "+read("/b.md")+" & "+read("/../a.md")+" & "+read("~/a")+" & "+read(`C:\a`),
				"The file '/docs/x/empty' is empty. & Error: File '/b.md' not found & "+
					"~not allowed & ~not allowed & ~not allowed",
				`glob {"pattern":"*.txt"} & glob {"pattern":"docs/*"} & glob {"pattern":".e?v"} & `+
					`glob {"pattern":"/[ab].{md,go}"} & glob {"pattern":"deep/**","path":"/docs"} & `+
					`glob {"pattern":"["}`,
				"['/docs/deep/笔记.txt'] & No files found & ['/docs/.env'] & "+
					"['/a.md'] & ['/docs/deep/笔记.txt'] & ~malformed",
				`grep {"pattern":"two"} & grep {"pattern":"two","output_mode":"count","glob":"*.md"} & `+
					`grep {"pattern":".","output_mode":"content","path":"/a.md"} & `+
					`grep {"pattern":"two","output_mode":"content","max_count":1} & `+
					`grep {"pattern":"x","output_mode":"all"}`,
				"/a.md\n/docs/deep/笔记.txt & /a.md: 2 & /a.md:\n  2: two a.b & "+
					"/a.md:\n  2: two a.b\n[The search stopped after 1 matches.] & ~output_mode",
				`edit_file {"file_path":"/a.md","old_string":"two","new_string":"2"} & `+
					`edit_file {"file_path":"/docs/.env","old_string":"six","new_string":"6"}`,
				"~2 times & ~not found",
				`edit_file {"file_path":"/a.md","old_string":"two","new_string":"2","replace_all":true} & `+
					`edit_file {"file_path":"a.md","old_string":"one","new_string":"1"} & `+
					`edit_file {"file_path":"/docs/deep/笔记.txt","old_string":"x\ntwo","new_string":"y\nz"}`,
				"Successfully replaced 2 instance(s) of the string in '/a.md' & ~an earlier call & "+
					"Successfully replaced 1 instance(s) of the string in '/docs/deep/笔记.txt'",
				read("/a.md")+" & "+read("/docs/deep/笔记.txt"),
				"@@ lines 1-3 of 3 @@\none\n2 a.b\n2 & @@ lines 1-2 of 2 @@\ny\nz",
				remove("/docs/x")+" & "+remove("/doc")+" & "+remove("/"), "Deleted /docs/x & ~not found & ~root",
				`ls {"path":"/docs"}`, "['/docs/.env', '/docs/deep/']",
			)
		})
	}
}

func TestFilesInTheState(t *testing.T) {
	t.Parallel()
	e := over(t, deep.Config{})
	Run[deep.State](e, client.Request{
		Thread: "t",
		Input: deep.State{State: agent.Ask("ls {}"), Files: map[string]*deep.File{
			"old.md":   {Content: "aGk=", Encoding: "base64", ModifiedAt: time.Unix(1, 0)},
			"/gone.md": {Content: "x"},
			"/image":   {Content: "\x00"},
		}},
	})
	files := expect(t, e, "t", read("/old.md")+" & "+read("/image"), "@@ lines 1-1 of 1 @@\nhi & ~not UTF-8",
		write("/z.md", "new")+" & "+remove("/gone.md"), "Updated file /z.md & Deleted /gone.md",
		`glob {"pattern":"*.md"}`, "['/z.md', '/old.md']").Output.Files
	Equal(t, slices.Sorted(maps.Keys(files)), []string{"/image", "/z.md", "old.md"})
	_ = e.Fails(client.Request{Thread: "t", Input: map[string]any{"files": map[string]string{"/a": "text"}}}, "files")
}

func TestTheStoreOutlivesThreadsAndKeepsUsersApart(t *testing.T) {
	t.Parallel()
	e := over(t, deep.Config{
		Backend: deep.Route(deep.InState(), map[string]deep.Backend{
			"/memories": deep.InStoreAt(func(ctx context.Context) ([]string, error) {
				user, _, _ := strings.Cut(graph.Info(ctx).ThreadID, "#")
				return strings.Split(user, "."), nil
			}),
		}),
	})
	last := expect(t, e, "ann.bob#1",
		write("/memories/a", "hi"), "Updated file /memories/a",
		remove("/memories"), "~fixed directory")
	Equal(t, len(last.Output.Files), 0)
	expect(t, e, "ann.bob#2", `grep {"pattern":"hi"}`, "/memories/a")
	expect(t, e, "ann#1", `grep {"pattern":"hi"}`, "No matches found")
}

func TestNothingLeavesADisksRoot(t *testing.T) {
	t.Parallel()
	dir := folder(t, map[string]string{
		"outside/secret": "secret",
		"root/a.md":      "\ufeffinside\r\n",
		"root/crlf":      "a\r\nb\r\n",
	})
	for link, target := range map[string]string{
		"file":     "../outside/secret",
		"dir":      "../outside",
		"absolute": filepath.Join(dir, "outside"),
		"near":     "a.md",
		"loop":     ".",
	} {
		Must(t, os.Symlink(target, filepath.Join(dir, "root", link)))
	}
	expect(t, over(t, deep.Config{Backend: deep.Disk(filepath.Join(dir, "root"))}), "",
		read("/file")+" & "+read("/dir/secret")+" & "+read("/absolute/secret")+" & "+read("/near"),
		"~escapes & ~escapes & ~escapes & @@ lines 1-1 of 1 @@\ninside",
		write("/file", "x")+" & "+write("/dir/new", "x")+" & "+remove("/absolute/secret"),
		"~link & ~escapes & ~escapes",
		`grep {"pattern":"secret"} & ls {"path":"/dir"} & grep {"pattern":"inside"}`,
		"No matches found & ~escapes & /a.md\n/near",
		remove("/dir")+` & edit_file {"file_path":"/crlf","old_string":"a","new_string":"x\ny"}`,
		"Deleted /dir & Successfully replaced 1 instance(s) of the string in '/crlf'",
	)
	outside, _ := filepath.Glob(filepath.Join(dir, "outside", "*"))
	secret, _ := os.ReadFile(filepath.Join(dir, "outside", "secret"))
	edited, _ := os.ReadFile(filepath.Join(dir, "root", "crlf"))
	Equal(t, []any{len(outside), string(secret), string(edited)}, []any{1, "secret", "x\r\ny\r\nb\r\n"})
}

func TestPermissions(t *testing.T) {
	t.Parallel()
	e := over(t, deep.Config{
		Backend: deep.Disk(folder(t, map[string]string{
			"top/secret/.key": "word",
			"top/secret/open": "word",
			"law/a":           "word",
			"law/b":           "word",
			"hr/pay":          "word",
		})),
		Permissions: []deep.Permission{
			{Paths: []string{"/top/secret/open"}, Effect: deep.Allow},
			{Paths: []string{"/top/secret/**"}, Effect: deep.Deny},
			{Operation: deep.Write, Paths: []string{"/law/*"}, Effect: deep.Interrupt},
			{Operation: deep.Read, Paths: []string{"/hr/**"}, Effect: deep.Interrupt},
		},
	})
	expect(t, e, "t",
		read("top//secret/./.key")+" & "+write("/top/secret/new", "x")+` & ls {"path":"/top/secret"}`,
		"~denied & ~denied & ['/top/secret/open']",
		remove("/top")+` & grep {"pattern":"word"} & glob {"pattern":".*"}`,
		"~denied & /law/a\n/law/b\n/top/secret/open & No files found",
		write("/free", "x"), "Updated file /free")
	for thread, want := range map[string]string{
		remove("/law"):                         "Deleted /law",
		`grep {"pattern":"word","path":"/hr"}`: "/hr/pay",
		read("hr/pay"):                         "@@ lines 1-1 of 1 @@\nword",
	} {
		Equal(t, len(Question(t, e.Ask(thread, thread)).ActionRequests), 1)
		Equal(t, Results(e.Decide(thread, agent.Decision{Type: agent.Approve})), []string{want})
	}
}

func TestPermissionsHoldForEveryNameOfAFileOnDisk(t *testing.T) {
	t.Parallel()
	dir := folder(t, map[string]string{"secret/key": "word", "hr/pay": "word", "open/a": "plain"})
	for link, target := range map[string]string{
		"open/file": "../secret/key",
		"open/dir":  "../secret",
		"open/pay":  "../hr/pay",
		"open/b":    "a",
	} {
		Must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	e := over(t, deep.Config{
		Backend: deep.Route(deep.InState(), map[string]deep.Backend{"/D": deep.Disk(dir)}),
		Permissions: []deep.Permission{
			{Paths: []string{"/D/secret/**", "/D/caf\u00e9", "/state"}, Effect: deep.Deny},
			{Paths: []string{"/D/hr/**"}, Effect: deep.Interrupt},
		},
	})
	expect(t, e, "t",
		read("/D/open/file")+" & "+read("/D/open/dir/key")+" & "+
			write("/D/open/dir/new/file", "x")+" & "+remove("/D/open/dir/key"),
		"~denied & ~denied & ~denied & ~denied",
		`grep {"pattern":"word"} & grep {"pattern":"word","path":"/D/open/dir"} & `+read("/D/open/b"),
		"No matches found & ~denied & @@ lines 1-1 of 1 @@\nplain",
		// The disks of macOS and Windows take these for the denied names. The state does not.
		read("/D/SECRET/key")+" & "+write("/D/cafe\u0301", "x")+" & "+write("/STATE", "x"),
		"~denied & ~denied & Updated file /STATE")
	Equal(t, e.Ask("t", read("/D/open/pay")).Paused(), true)
}

type echoBox struct{ deep.Backend }

func (echoBox) Execute(_ context.Context, command string) (string, int, error) {
	return command + "\n", 3, nil
}

func TestExecuteNeedsASandbox(t *testing.T) {
	t.Parallel()
	expect(t, over(t, deep.Config{}), "", `execute {"command":"make"}`, "~not a valid tool")
	expect(t, over(t, deep.Config{Backend: deep.Route(echoBox{deep.InState()}, nil)}), "",
		`execute {"command":"make"} & execute {"command":"make","timeout":3601}`, "make\n[exit code 3] & ~3600")
}

func TestBadConfigurationsAreRefused(t *testing.T) {
	deny := func(path string) []deep.Permission {
		return []deep.Permission{{Paths: []string{path}, Effect: deep.Deny}}
	}
	for want, config := range map[string]deep.Config{
		"no such file": {
			Backend: deep.Route(deep.InState(), map[string]deep.Backend{
				"/a": deep.Disk(filepath.Join(t.TempDir(), "missing")),
			}),
		},
		"is the root":           {Backend: deep.Route(deep.InState(), map[string]deep.Backend{"/": deep.InState()})},
		`the path "secrets/**"`: {Permissions: deny("secrets/**")},
		`the path "/secrets/"`:  {Permissions: deny("/secrets/")},
		`the path "/a/./b"`:     {Permissions: deny("/a/./b")},
		"permission 1 needs":    {Permissions: []deep.Permission{{Paths: []string{"/a"}}}},
		"sandbox":               {Backend: echoBox{deep.InState()}, Permissions: deny("/a")},
		"'../AGENTS.md'":        {Memory: []string{"../AGENTS.md"}},
		"'~/skills'":            {Skills: []string{"~/skills"}},
		"a Name of its own": {
			Subagents: []deep.Subagent{{Name: "a", Description: "-"}, {Name: "a", Description: "-"}},
		},
		`approval rule names "x"`: {Subagents: []deep.Subagent{{
			Name:        "a",
			Description: "-",
			Approval:    agent.Approval{"x": {}},
		}}},
	} {
		_, err := deep.New(agent.Config{Name: "d", Model: caller()}, config)
		Mentions(t, err, want)
	}
}
