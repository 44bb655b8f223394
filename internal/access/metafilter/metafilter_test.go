package metafilter_test

import (
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/access/metafilter"
)

func parse(t *testing.T, text string) *metafilter.Filter {
	t.Helper()
	filter, err := metafilter.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return filter
}

func TestWhatMatches(t *testing.T) {
	const metadata = `{"owner":"ada","guests":["bo","cy"],"level":2,"id":9007199254740993,"org":{"name":"x","size":1}}`
	for text, want := range map[string]bool{
		``: true, `{}`: true, `{"owner":"ada"}`: true, `{"owner":"Ada"}`: false, `{"owner":{"$eq":"ada"}}`: true,
		`{"absent":null}`: false, `{"owner":"ada","level":3}`: false, `{"level":2.0}`: true, `{"level":"2"}`: false,
		`{"id":9007199254740992}`: false, `{"org":{"name":"x"}}`: false, `{"org":{"size":1,"name":"x"}}`: true,
		`{"guests":"bo"}`: false, `{"guests":{"$contains":"bo"}}`: true, `{"guests":{"$contains":["cy","bo"]}}`: true,
		`{"guests":{"$contains":["bo","di"]}}`: false, `{"owner":{"$contains":"ad"}}`: false,
		`{"$or":[{"owner":"bo"},{"guests":{"$contains":"bo"}}]}`: true, `{"$or":[{"owner":"bo"}],"level":2}`: false,
		`{"$and":[{"owner":"ada"},{"$or":[{"level":1},{"level":2}]}]}`: true,
	} {
		filter := parse(t, text)
		if got := filter.Matches([]byte(metadata)); got != want {
			t.Errorf("%s: got %t", text, got)
		}
		// What is sent on to the coordinator must mean the same.
		if got := parse(t, string(filter.And(parse(t, `{"level":2}`)).Text())).Matches([]byte(metadata)); got != want {
			t.Errorf("%s, joined with another: got %t", text, got)
		}
	}
	if parse(t, `{"owner":"ada"}`).Matches(nil) {
		t.Error("a filter matched a thread without metadata")
	}
}

func TestAFilterThatIsNotUnderstoodIsRefused(t *testing.T) {
	for text, cause := range map[string]string{
		`[]`:                    "object",
		`{"a":{"$ne":1}}`:       "$ne",
		`{"$not":[{}]}`:         "$not",
		`{"$or":[]}`:            "list",
		`{"a":{"$eq":1,"b":2}}`: `"b"`,
		`{`:                     "JSON",
		`{"a":"` + strings.Repeat("x", 1<<18) + `"}`: "limit",
	} {
		if _, err := metafilter.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40s: got %v", text, err)
		}
	}
}

func TestOnlyWhatEveryMatchHasIsRequired(t *testing.T) {
	var keys []string
	filter := `{"a":"x","b":{"$eq":"y"},"c":{"$contains":"z"},"d":1,"$or":[{"e":"w"}],"$and":[{"f":"v"},{"g":2}]}`
	for _, m := range parse(t, filter).Required() {
		keys = append(keys, m.Key+"="+string(m.Value))
	}
	if got := strings.Join(keys, " "); got != `a="x" b="y" f="v"` {
		t.Errorf("got %s", got)
	}
}
