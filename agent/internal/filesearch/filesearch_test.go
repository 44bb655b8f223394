package filesearch

import (
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	for _, tc := range []struct {
		pattern, dir, name string
		want               bool
	}{
		{"*.go", "/", "/a/b/c.go", true},
		{"*/*.go", "/", "/a/b/c.go", false},
		{"./b/*.go", "/a", "/a/b/c.go", true},
		{"/a/b/*.go", "/a", "/a/b/c.go", true},
		{"*", "/", "/.git/config", false},
		{"**/*", "/", "/a/.env", false},
		{".git/*", "/", "/.git/config", true},
		{"*", "/.git", "/.git/config", true},
		{"{a,.env}", "/", "/.env", true},
		{"*", "/.env", "/.env", true},
		{strings.Repeat("*a", 100) + "b", "/", "/" + strings.Repeat("a", 250), false},
		{strings.Repeat("**/a/", 50) + "b", "/", strings.Repeat("/a", 200), false},
	} {
		if err := CheckPattern(tc.pattern); err != nil || Match(tc.pattern, tc.dir, tc.name) != tc.want {
			t.Errorf("%q in %q against %q: want %v (%v)", tc.pattern, tc.dir, tc.name, tc.want, err)
		}
	}
}

func TestCostlyOrMalformedInputIsRefused(t *testing.T) {
	for _, pattern := range []string{"[a", "{a", strings.Repeat("{a,b}", 11), strings.Repeat("a", 1025)} {
		if CheckPattern(pattern) == nil {
			t.Errorf("the pattern %q is accepted", pattern)
		}
	}
	for _, name := range []string{`a\..\b`, "..", "c:/a", "~a", "a\x00", "a\nb", strings.Repeat("a", 1025)} {
		if clean, err := Clean(name); err == nil {
			t.Errorf("the path %q became %q", name, clean)
		}
	}
}
