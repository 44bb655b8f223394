// Package console serves the web console: the files built from /console, and their bridge to the
// gRPC API.
package console

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/internal/access"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Path is where the console is served.
const Path = "/console/"

// policy lets a page load the console's own files and the images that a message holds. Only the sanitiser may turn
// text into markup, and nothing may turn it into code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self' data:; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types dompurify"

//go:embed dist
var dist embed.FS

// Hooks is the part of coordinator.Hooks that the console needs.
type Hooks interface {
	Meter(ctx context.Context, namespace string) (_ context.Context, done func())
	CanDescribe(namespace, graph string) bool
	Describe(ctx context.Context, namespace string, request *pb.Describe) (*pb.HookResult, error)
}

// Mount adds the console's routes. The connection behind api must have no token of its own.
func Mount(routes *http.ServeMux, api pb.CoordinatorServiceClient, keys *access.Keys, hooks Hooks) {
	own := http.NewServeMux()
	(&bridge{api, keys, hooks}).mount(own)
	own.HandleFunc("GET "+Path, serveFile)
	routes.HandleFunc(Path, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Referrer-Policy", "no-referrer")
		own.ServeHTTP(w, r)
	})
}

// serveFile gives every view, whose path has no extension, the one page.
func serveFile(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, Path)
	if path.Ext(name) == "" {
		name = "index.html"
	}
	content, err := fs.ReadFile(dist, "dist/"+name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
