package rediskv

import (
	_ "embed"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed commit.lua
	commitSource string
	//go:embed read.lua
	readSource string

	// With a shebang, Redis refuses a script before it starts if memory is full or the server is
	// a replica, and never in the middle.
	commitScript = newScript("#!lua\n" + commitSource)
	urgentScript = newScript("#!lua flags=allow-oom\n" + commitSource)
	readScript   = newScript("#!lua flags=no-writes\n" + readSource)
)

// script holds the ways to name a Lua script, boxed once for use as command words.
type script struct{ source, hash any }

func newScript(source string) *script {
	return &script{source: source, hash: redis.NewScript(source).Hash()}
}

// invoke returns the first two words of a call. Sending the source also caches it on the server.
func (s *script) invoke(withSource bool) (command, name any) {
	if withSource {
		return "EVAL", s.source
	}
	return "EVALSHA", s.hash
}
