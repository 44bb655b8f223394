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
	return Settings{
		Pool:           cmp.Or(s.Pool, above.Pool),
		Timeout:        cmp.Or(s.Timeout, above.Timeout),
		Concurrency:    cmp.Or(s.Concurrency, above.Concurrency),
		UnsafeToRepeat: cmp.Or(s.UnsafeToRepeat, above.UnsafeToRepeat),
	}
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
	r.dir, err = filepath.Abs(filepath.Dir(name))
	if err != nil {
		return nil, err
	}
	var top struct {
		Settings
		MCPServers json.RawMessage `json:"mcpServers"`
		Servers    json.RawMessage `json:"servers"`
		HTTP       json.RawMessage `json:"http"`
	}
	var root path
	own := r.ownKeys(root, r.JSON, slices.Concat(settingKeys, []string{"mcpServers", "servers", "http"}))
	_ = r.decode(root, own, &top)
	r.checkSettings(root, top.Settings)
	file := new(File)
	lists := []jsontext.Member{{Key: "mcpServers", Value: top.MCPServers}, {Key: "servers", Value: top.Servers}}
	for _, list := range lists {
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
		r.fail(root, "there is nothing to host; give `mcpServers` that are not disabled, or `http` tools")
	}
	if len(r.problems) > 0 {
		return nil, errors.Join(r.problems[:min(len(r.problems), 20)]...)
	}
	secrets := secret.Filters{
		Reports: secret.NewFilter(slices.Concat(r.private, r.secret)...),
		Results: secret.NewFilter(r.secret...),
	}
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

// decode adds any error to the problems. It also returns it, for a caller that cannot go on after one.
func (r *reader) decode(at path, text []byte, target any) error {
	err := r.DecodeAt(at, text, target)
	if err != nil {
		r.problems = append(r.problems, err)
	}
	return err
}

// members lists an object's members in their order.
func (r *reader) members(at path, text []byte) []jsontext.Member {
	if len(text) == 0 || text[0] == 'n' {
		return nil
	}
	if err := r.decode(at, text, new(map[string]json.RawMessage)); err != nil {
		return nil
	}
	return jsontext.Members(text)
}

// foreignKeys are known from other programs, and mean nothing here.
var foreignKeys = []string{
	"$schema", "alwaysAllow", "autoApprove", "description", "dev", "gallery", "globalShortcut", "inputs", "name",
	"preferences", "trust", "version",
}

// ownKeys drops the keys of other programs from an object, but refuses a near miss of one of ours.
func (r *reader) ownKeys(at path, text []byte, own []string) []byte {
	var kept []jsontext.Member
	for _, m := range r.members(at, text) {
		switch {
		case m.Key == "timeout" && json.Unmarshal(m.Value, new(float64)) == nil:
			r.warn(at.To(m.Key), "the timeout is ignored, since programs differ on its unit; write it as 30s or 500ms")
		case slices.Contains(own, m.Key):
			kept = append(kept, m)
		case !slices.Contains(foreignKeys, m.Key):
			r.unknownKey(at.To(m.Key), m.Key, own)
		}
	}
	return jsontext.Object(kept...)
}

func (r *reader) unknownKey(at path, key string, own []string) {
	written := loosely(fmt.Sprintf("%.100s", key))
	for _, ours := range own {
		if levenshtein.ComputeDistance(written, loosely(ours)) <= min(2, len(ours)/3) {
			r.fail(at, "unknown key %q; did you mean %q?", key, ours)
			return
		}
	}
	r.warn(at, "the key %.100q means nothing to toolsvc, and is ignored", key)
}

// loosely spells a word without the case, hyphens and underscores on which programs differ.
func loosely(word string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(word))
}

func (r *reader) checkSettings(at path, settings Settings) {
	if _, err := spec.CompileTool(&pb.ToolSpec{Name: "settings", Pool: settings.Pool}); err != nil {
		r.fail(at.To("pool"), "%s", strings.Replace(err.Error(), " of tool settings", "", 1))
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
