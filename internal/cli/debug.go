package cli

import (
	"encoding/json"
	"net/http"
	"net/http/pprof"
	"runtime"
)

// addDebugRoutes leaves out the usual command line, which may hold passwords.
func addDebugRoutes(routes *http.ServeMux) {
	routes.HandleFunc("GET /debug/vars", func(w http.ResponseWriter, _ *http.Request) {
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"goroutines": runtime.NumGoroutine(), "memstats": &memory}) // the caller has gone
	})
	routes.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	for _, name := range []string{"heap", "allocs", "goroutine"} {
		routes.Handle("GET /debug/pprof/"+name, pprof.Handler(name))
	}
}
