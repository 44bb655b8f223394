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

// naming is how a call names its script.
type naming int

const (
	byHash naming = iota
	// bySource also caches the script on the server.
	bySource
)

// invoke returns the first two words of a call.
func (s *script) invoke(by naming) (command, name any) {
	if by == bySource {
		return "EVAL", s.source
	}
	return "EVALSHA", s.hash
}
