package kvtest

import (
	"slices"
	"strings"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// WantCheck fails the test unless the store reports a check of that name and level, whose detail has the text.
func WantCheck(s Sandbox, name string, level pb.CheckLevel, detail string) {
	s.TB.Helper()
	checks := s.Store.Inspect(s.TB.Context())
	if !slices.ContainsFunc(checks, func(c *pb.Check) bool {
		return c.GetName() == name && c.GetLevel() == level && strings.Contains(c.GetDetail(), detail)
	}) {
		s.TB.Fatalf("want %q at %v with %q, got %v", name, level, detail, checks)
	}
}
