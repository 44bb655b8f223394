package toolsvc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/files/toolfile"
	"github.com/stepmesh/stepmesh/internal/tools/mcphost"
	"github.com/stepmesh/stepmesh/tool"
)

// server turns an MCP server's tools into the mesh's.
type server struct {
	toolfile.Server
	host *mcphost.Server
	log  *slog.Logger
	// awaited is set while its first start has neither succeeded nor failed.
	awaited bool
	// offered are the tools that the file wants, sorted, and hosted are those by their names in the mesh.
	offered []*mcp.Tool
	hosted  map[string]*mcp.Tool
	// gates keep the limits on concurrency while an old worker drains beside a new one.
	gates      map[string]chan struct{}
	warned     map[string]bool
	stopWorker func()
}

func newServer(entry toolfile.Server, log *slog.Logger) *server {
	return &server{
		Server:     entry,
		host:       mcphost.New(entry.Config, log),
		log:        log.With("server", entry.Name),
		hosted:     map[string]*mcp.Tool{},
		gates:      map[string]chan struct{}{},
		warned:     map[string]bool{},
		stopWorker: func() {},
	}
}

// pools lists those that its tools may be in.
func (s *server) pools() []string {
	pools := []string{cmp.Or(s.Settings.Pool, spec.ToolPool)}
	for _, t := range s.Tools {
		pools = append(pools, cmp.Or(t.Pool, spec.ToolPool))
	}
	return pools
}

// warn says a thing once, although every check of the server finds it again.
func (s *server) warn(format string, args ...any) {
	if text := s.Secrets.Reports.Text(fmt.Sprintf(format, args...)); !s.warned[text] {
		s.warned[text] = true
		s.log.Warn(text)
	}
}

func (s *server) take(listed []*mcp.Tool) {
	for _, name := range slices.Concat(s.Include, s.Exclude, slices.Sorted(maps.Keys(s.Tools))) {
		if !slices.ContainsFunc(listed, func(t *mcp.Tool) bool { return t.Name == name }) {
			s.warn("the file names the tool %q, which the server does not offer", name)
		}
	}
	s.offered = slices.DeleteFunc(slices.Clone(listed), func(t *mcp.Tool) bool {
		return s.Include != nil && !slices.Contains(s.Include, t.Name) || slices.Contains(s.Exclude, t.Name)
	})
	// A name that is valid as it stands comes before one that must be respelt.
	order := func(t *mcp.Tool) string { return fmt.Sprint(validName(t.Name) != t.Name, t.Name) }
	slices.SortFunc(s.offered, func(a, b *mcp.Tool) int { return cmp.Compare(order(a), order(b)) })
}

// name gives the tools names that are not taken, and takes them. It returns the tools if they are
// not those that it last returned.
func (s *server) name(taken map[string]bool) (tools []*tool.Tool, changed bool) {
	hosted := map[string]*mcp.Tool{}
	for _, offer := range s.offered {
		wanted := cmp.Or(s.Tools[offer.Name].Name, validName(s.Secrets.Reports.Text(s.Prefix+offer.Name)))
		name := wanted
		if taken[name] {
			name = validName(s.Name + "_" + wanted)
			if taken[name] {
				s.warn("the tool %q is left out, since the names %q and %q are taken; give it a `name`",
					offer.Name, wanted, name)
				continue
			}
			s.warn("the name %q is taken, so this server's tool goes by %q; give the server a `prefix`", wanted, name)
		}
		taken[name] = true
		hosted[name] = offer
	}
	if reflect.DeepEqual(hosted, s.hosted) {
		return nil, false
	}
	for name := range s.hosted {
		if hosted[name] == nil {
			s.warn("the tool %q is no longer offered; calls to it wait until it is back or deleted", name)
		}
	}
	s.hosted = hosted
	for _, name := range slices.Sorted(maps.Keys(hosted)) {
		t := s.bind(name, hosted[name])
		if err := t.Check(); err != nil {
			s.warn("a tool is left out: %v", err)
			continue
		}
		tools = append(tools, t)
	}
	return tools, true
}

func (s *server) bind(name string, offer *mcp.Tool) *tool.Tool {
	settings := s.Settings
	if own, ok := s.Tools[offer.Name]; ok {
		settings = own.Settings
	}
	t := settings.Tool(tool.Spec{
		Name:        name,
		Description: s.Secrets.Reports.Text(cmp.Or(offer.Description, offer.Title)),
	})
	if offer.InputSchema != nil {
		schema, _ := jsontext.Marshal(withoutRounded(offer.InputSchema)) // it was decoded from JSON
		t.Schema = s.Secrets.Reports.JSON(schema)
	}
	if t.Concurrency > 0 && s.gates[offer.Name] == nil {
		s.gates[offer.Name] = make(chan struct{}, t.Concurrency)
	}
	gate := s.gates[offer.Name]
	t.Run = func(ctx context.Context, args json.RawMessage) (tool.Result, error) {
		if gate != nil {
			select {
			case gate <- struct{}{}:
				defer func() { <-gate }()
			case <-ctx.Done():
				return tool.Result{}, context.Cause(ctx)
			}
		}
		return s.host.Call(ctx, t, offer.Name, args)
	}
	return t
}

var notInName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// validName respells a name so that model providers take it. One that is too long, or in another
// script, ends in a hash that keeps it apart from others.
func validName(name string) string {
	valid := notInName.ReplaceAllString(name, "_")
	if valid == "" || len(valid) > 64 || len(valid) != len(name) {
		return fmt.Sprintf("%.55s_%.4x", valid, sha256.Sum256([]byte(name)))
	}
	return valid
}
