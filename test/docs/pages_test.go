package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// read gives the text of each file that matches a pattern from the root, by its path.
func read(patterns ...string) map[string]string {
	texts := map[string]string{}
	for _, pattern := range patterns {
		for _, path := range must(filepath.Glob(filepath.Join(root, pattern))) {
			texts[path] = string(must(os.ReadFile(path)))
		}
	}
	return texts
}

func pages() map[string]string {
	return read("*.md", "docs/*.md", "test/conformance/*.md", "*/README.md", "sdk/*/README.md", "examples/*/README.md")
}

var (
	fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")
	inline = regexp.MustCompile("`([^`]+)`")
)

type block struct{ page, code string }

func blocks(t *testing.T, languages ...string) (found []block) {
	t.Helper()
	for page, text := range pages() {
		for _, match := range fenced.FindAllStringSubmatch(text, -1) {
			if slices.Contains(languages, match[1]) {
				found = append(found, block{page, match[2]})
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("the manual has no block in %s", languages)
	}
	return found
}

func anchors(text string) (found []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	heading := regexp.MustCompile(`(?m)^#+ (.*)$`)
	for _, title := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
		found = append(found, strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(title[1], "")), " ", "-"))
	}
	return found
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)]+))?\)`)
	texts := pages()
	for page, text := range texts {
		prose := inline.ReplaceAllString(fenced.ReplaceAllString(text, ""), "")
		for _, found := range link.FindAllStringSubmatch(prose, -1) {
			target := page
			anchor := found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			_, err := os.Stat(target)
			if err != nil || anchor != "" && !slices.Contains(anchors(texts[target]), anchor) {
				t.Errorf("%s: %s leads nowhere", page, found[0])
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := string(must(os.ReadFile(filepath.Join(root, "README.md"))))
	for page := range read("docs/*.md") {
		if !strings.Contains(readme, "(docs/"+filepath.Base(page)+")") {
			t.Errorf("the README has no link to %s", page)
		}
	}
}
