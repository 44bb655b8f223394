package toolfile

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/files/yamlfile"
	"github.com/stepmesh/stepmesh/internal/tools/httptool"
	"github.com/stepmesh/stepmesh/internal/tools/mcphost"
)

// Server is an MCP server, with how its tools are hosted. Tools go by the server's own names for them.
type Server struct {
	mcphost.Config
	Settings Settings
	Prefix   string
	// Include is nil if all tools are wanted.
	Include, Exclude []string
	// Tools have the server's settings filled in.
	Tools map[string]ServerTool
}

// ServerTool is what the file says of one of a server's tools.
type ServerTool struct {
	Settings
	// Name replaces the tool's own, with its prefix.
	Name string `json:"name"`
}

type writtenServer struct {
	Settings
	Command      string            `json:"command"`
	Args         []word            `json:"args"`
	Env          map[string]word   `json:"env"`
	EnvFile      string            `json:"envFile"`
	Cwd          string            `json:"cwd"`
	URL          string            `json:"url"`
	Headers      map[string]word   `json:"headers"`
	Type         string            `json:"type"`
	StartTimeout yamlfile.Duration `json:"start_timeout"`
	Prefix       string            `json:"prefix"`
	Include      []string          `json:"include"`
	Exclude      []string          `json:"exclude"`
	Tools        json.RawMessage   `json:"tools"`
	Disabled     bool              `json:"disabled"`

	// Other programs' words for the same.
	ServerURL     string   `json:"serverUrl"`
	HTTPURL       string   `json:"httpUrl"`
	Transport     string   `json:"transport"`
	TransportType string   `json:"transportType"`
	IncludeTools  []string `json:"includeTools"`
	ExcludeTools  []string `json:"excludeTools"`
	DisabledTools []string `json:"disabledTools"`
	Enabled       *bool    `json:"enabled"`
}

var serverKeys = slices.Concat(settingKeys, []string{
	"command", "args", "env", "envFile", "cwd", "url", "headers", "type", "start_timeout", "prefix", "include",
	"exclude", "tools", "disabled", "serverUrl", "httpUrl", "transport", "transportType", "includeTools",
	"excludeTools", "disabledTools", "enabled",
})

func (r *reader) server(at path, entry jsontext.Member, above Settings) (s Server, enabled bool) {
	var w writtenServer
	before := len(r.problems)
	own := r.ownKeys(at, entry.Value, serverKeys)
	_ = r.decode(at, own, &w)
	if len(r.problems) > before || w.Disabled || w.Enabled != nil && !*w.Enabled {
		return s, false
	}
	r.checkSettings(at, w.Settings)
	s = Server{
		Config:   mcphost.Config{Name: entry.Key, StartTimeout: time.Duration(w.StartTimeout)},
		Settings: w.over(above),
		Prefix:   w.Prefix,
		Include:  w.Include,
		Exclude:  slices.Concat(w.Exclude, w.ExcludeTools, w.DisabledTools),
	}
	if s.Include == nil {
		s.Include = w.IncludeTools
	}
	if err := spec.CheckToolName(cmp.Or(w.Prefix, "none")); err != nil {
		r.fail(at.To("prefix"), "%v", err)
	}
	r.serverTools(at.To("tools"), w.Tools, &s)
	w.URL = cmp.Or(w.URL, w.ServerURL, w.HTTPURL)
	kind := cmp.Or(w.Type, w.Transport, w.TransportType)
	kind = loosely(kind)
	switch {
	case (w.Command == "") == (w.URL == ""):
		r.fail(at, "the server %q needs exactly one of `command` and `url`", entry.Key)
	case w.Command != "" && slices.Contains([]string{"", "stdio", "local"}, kind):
		r.command(at, w, &s.Config)
	case w.URL != "" && slices.Contains([]string{"", "http", "streamablehttp", "remote", "sse"}, kind):
		before := len(r.problems)
		var err error
		s.URL, err = httptool.ParseURL(r.expand(at.To("url"), w.URL, secretByName))
		if err != nil && len(r.problems) == before {
			r.fail(at.To("url"), "%v", err)
		}
		s.Headers = r.headers(at.To("headers"), w.Headers)
		s.LegacySSE = kind == "sse" || kind == "" && err == nil && strings.HasSuffix(s.URL.Path, "/sse")
	default:
		r.fail(at.To("type"), "the type must be stdio for a command, and http or sse for a URL")
	}
	return s, true
}

func (r *reader) serverTools(at path, written json.RawMessage, s *Server) {
	switch {
	case len(written) == 0:
	case written[0] == '[': // as GitHub Copilot lists the tools to include
		_ = r.decode(at, written, &s.Include)
		if slices.Contains(s.Include, "*") {
			s.Include = nil
		}
	default:
		if err := r.decode(at, written, &s.Tools); err != nil {
			return
		}
		for _, name := range sortedKeys(s.Tools) {
			t := s.Tools[name]
			r.checkSettings(at.To(name), t.Settings)
			if err := spec.CheckToolName(cmp.Or(t.Name, "none")); err != nil {
				r.fail(at.To(name, "name"), "%v", err)
			}
			s.Tools[name] = ServerTool{t.over(s.Settings), t.Name}
		}
	}
}

func (r *reader) command(at path, w writtenServer, config *mcphost.Config) {
	config.Command = r.expand(at.To("command"), w.Command, secretByName)
	config.Env = map[string]string{}
	for i, arg := range w.Args {
		config.Args = append(config.Args, r.expand(at.To("args", i), string(arg), secretByName))
	}
	r.noteArguments(config.Args)
	if w.Cwd != "" {
		config.Dir = r.filePath(at.To("cwd"), w.Cwd)
	}
	if w.EnvFile != "" {
		r.envFile(at.To("envFile"), r.filePath(at.To("envFile"), w.EnvFile), config.Env)
	}
	for _, name := range sortedKeys(w.Env) {
		config.Env[name] = r.expand(at.To("env", name), string(w.Env[name]), secretByName)
	}
	for name, value := range config.Env {
		r.note(name, value)
	}
}

// filePath resolves a path from the file's folder.
func (r *reader) filePath(at path, written string) string {
	name := r.expand(at, written, secretByName)
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(r.dir, name)
}
