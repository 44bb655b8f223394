// Package toolfile reads the file that tells toolsvc what to host. It may be another program's
// list of MCP servers.
package toolfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/stepmesh/stepmesh/internal/access/secret"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/files/yamlfile"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/tool"
)

// File is what a file asks for.
type File struct {
	// Tools are the HTTP tools.
	Tools []*tool.Tool
	// Servers are in the file's order, without those that are disabled.
	Servers []Server
	// Warnings name what was ignored.
	Warnings []string
}

// Settings are how tools are hosted. Those that are left out come from the level above.
type Settings struct {
	Pool           string            `json:"pool"`
	Timeout        yamlfile.Duration `json:"timeout"`
	Concurrency    uint16            `json:"concurrency"`
	UnsafeToRepeat *bool             `json:"unsafe_to_repeat"`
}

var settingKeys = []string{"pool", "timeout", "concurrency", "unsafe_to_repeat"}

func (s Settings) over(above Settings) Settings {
	return Settings{cmp.Or(s.Pool, above.Pool), cmp.Or(s.Timeout, above.Timeout), cmp.Or(s.Concurrency, above.Concurrency), cmp.Or(s.UnsafeToRepeat, above.UnsafeToRepeat)}
}

// Tool makes a tool that lacks only its code.
func (s Settings) Tool(about tool.Spec) *tool.Tool {
	return &tool.Tool{
		Spec: about, Pool: cmp.Or(s.Pool, spec.ToolPool), Timeout: time.Duration(s.Timeout),
		Concurrency: int(s.Concurrency), UnsafeToRepeat: s.UnsafeToRepeat != nil && *s.UnsafeToRepeat,
	}
}

// reader gathers a file's mistakes, so that they are reported together.
type reader struct {
	*yamlfile.File
	// dir is the file's folder.
	dir      string
	problems []error
	warnings []string
	// private is whatever may be secret, and secret what surely is.
	private, secret []string
}

type path = yamlfile.Path

// Load reads a file, and the environment variables that it names.
func Load(name string) (*File, error) {
	source, err := yamlfile.Read(name)
	if err != nil {
		return nil, err
	}
	r := &reader{File: source}
	if r.dir, err = filepath.Abs(filepath.Dir(name)); err != nil {
		return nil, err
	}
	var top struct {
		Settings
		MCPServers json.RawMessage `json:"mcpServers"`
		Servers    json.RawMessage `json:"servers"`
		HTTP       json.RawMessage `json:"http"`
	}
	r.decode(nil, r.ownKeys(nil, r.JSON, slices.Concat(settingKeys, []string{"mcpServers", "servers", "http"})), &top)
	r.checkSettings(nil, top.Settings)
	file := new(File)
	for _, list := range []jsontext.Member{{Key: "mcpServers", Value: top.MCPServers}, {Key: "servers", Value: top.Servers}} {
		for _, entry := range r.members(path{list.Key}, list.Value) {
			if server, enabled := r.server(path{list.Key, entry.Key}, entry, top.Settings); enabled {
				file.Servers = append(file.Servers, server)
			}
		}
	}
	var endpoints []httpTool
	for _, entry := range r.members(path{"http"}, top.HTTP) {
		endpoints = append(endpoints, r.httpTool(path{"http", entry.Key}, entry, top.Settings))
	}
	if len(r.problems) == 0 && len(endpoints)+len(file.Servers) == 0 {
		r.fail(nil, "there is nothing to host; give `mcpServers` that are not disabled, or `http` tools")
	}
	if len(r.problems) > 0 {
		return nil, errors.Join(r.problems[:min(len(r.problems), 20)]...)
	}
	secrets := secret.Filters{Reports: secret.NewFilter(slices.Concat(r.private, r.secret)...), Results: secret.NewFilter(r.secret...)}
	for i := range file.Servers {
		file.Servers[i].Secrets = secrets
	}
	for _, h := range endpoints {
		h.endpoint.Secrets = secrets
		h.endpoint.Bind(h.tool)
		file.Tools = append(file.Tools, h.tool)
	}
	file.Warnings = r.warnings
	return file, nil
}

func (r *reader) fail(at path, format string, args ...any) {
	r.problems = append(r.problems, r.Errorf(at, format, args...))
}

func (r *reader) warn(at path, format string, args ...any) {
	r.warnings = append(r.warnings, r.Errorf(at, format, args...).Error())
}

func (r *reader) decode(at path, text []byte, target any) bool {
	err := r.DecodeAt(at, text, target)
	if err != nil {
		r.problems = append(r.problems, err)
	}
	return err == nil
}

// members lists an object's members in their order.
func (r *reader) members(at path, text []byte) []jsontext.Member {
	if len(text) == 0 || text[0] == 'n' || !r.decode(at, text, new(map[string]json.RawMessage)) {
		return nil
	}
	return jsontext.Members(text)
}

// foreignKeys are known from other programs, and mean nothing here.
var foreignKeys = []string{"$schema", "alwaysAllow", "autoApprove", "description", "dev", "gallery", "globalShortcut", "inputs", "name", "preferences", "trust", "version"}

// ownKeys drops the keys of other programs from an object, but refuses a near miss of one of ours.
func (r *reader) ownKeys(at path, text []byte, own []string) []byte {
	loose := func(key string) string { return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(key)) }
	return jsontext.Object(slices.DeleteFunc(r.members(at, text), func(m jsontext.Member) bool {
		switch {
		case m.Key == "timeout" && json.Unmarshal(m.Value, new(float64)) == nil:
			r.warn(at.To(m.Key), "the timeout is ignored, since programs differ on its unit; write it as 30s or 500ms")
		case slices.Contains(own, m.Key):
			return false
		case !slices.Contains(foreignKeys, m.Key):
			key := loose(fmt.Sprintf("%.100s", m.Key))
			if near := slices.IndexFunc(own, func(ours string) bool { return levenshtein.ComputeDistance(key, loose(ours)) <= min(2, len(ours)/3) }); near >= 0 {
				r.fail(at.To(m.Key), "unknown key %q; did you mean %q?", m.Key, own[near])
			} else {
				r.warn(at.To(m.Key), "the key %.100q means nothing to toolsvc, and is ignored", m.Key)
			}
		}
		return true
	})...)
}

func (r *reader) checkSettings(at path, settings Settings) {
	if _, err := spec.CompileTool(&pb.ToolSpec{Name: "settings", Pool: settings.Pool}); err != nil {
		r.fail(at.To("pool"), "%s", strings.Replace(err.Error(), " of tool settings", "", 1))
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
