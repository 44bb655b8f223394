package route

import (
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

func evaluate(t *testing.T, expression string) (ref.Val, error) {
	t.Helper()
	p, err := compile(expression)
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	long := make([]any, 300_000)
	for i := range long {
		long[i] = int64(i)
	}
	v, _, err := p.Eval(map[string]any{"state": map[string]any{
		"long":   long,
		"short":  long[:3],
		"some":   long[:20_000],
		"text":   strings.Repeat("x", 1<<20),
		"word":   "banana",
		"object": map[string]any{"a": nil},
	}})
	return v, err
}

// Without a price, each of these takes minutes or gigabytes.
func TestCostlyCallsAreRefusedBeforeTheyRun(t *testing.T) {
	const shared = `[state.some.map(x, state.long)]`
	for _, expression := range []string{
		`state.long.distinct()`,
		`state.long.hasAll(state.long)`,
		`state.text.replace('x', state.text)`,
		`state.some.map(x, '').join(state.text)`,
		`state.text.indexOf(state.text.substring(500000) + 'y') > 0`,
		`state.long.all(x, x in state.long)`,
		`state.long.all(x, size(state.text) > 0)`,
		`state.long.all(x, state.text + state.text != '')`,
		`[state.long].all(a, state.long.all(x, [a] == [a]))`,
		shared + `.map(a, a.flatten())`,
		shared + `.map(a, '%s'.format([a]))`,
	} {
		if _, err := evaluate(t, expression); err == nil || !strings.Contains(err.Error(), "cost limit") {
			t.Errorf("%s gave %v", expression, err)
		}
	}
}

func TestPricedCallsKeepTheirMeaning(t *testing.T) {
	for _, expression := range []string{
		`state.short == [0, 1, 2.0] && state.short != [0] && state.object.a == null && !(state.word != 'banana')`,
		`2 in state.short && !(3 in state.short) && 'a' in state.object && 299999 in state.long`,
		`(state.short + state.short).distinct() == state.short && [state.short, [3]].flatten() == [0, 1, 2, 3]`,
		`state.short.hasAll([1]) && state.short.hasAny([1, 7]) && ` +
			`!state.short.hasOnly([1]) && state.short.hasExactly([2, 1, 0])`,
		`state.short.reverse().sort() == state.short && state.short.sortBy(x, -x) == [2, 1, 0]`,
		`state.word.replace('a', 'o') == 'bonono' && state.word.replace('a', 'o', 1) == 'bonana'`,
		`state.word.split('a').join('-') == 'b-n-n-' && ['a', 'b'].join() == 'ab' && ` +
			`'%s!'.format([state.word]) == 'banana!'`,
		`state.word.indexOf('a') == 1 && state.word.indexOf('a', 2) == 3 && state.word.lastIndexOf('a') == 5`,
		`state.word.matches('^b.*a$') && matches(state.word, 'nan') && state.text.contains('xx')`,
		`state.missing == 1 || state.?word == optional.of('banana')`,
		`state.some.all(x, state.long != [])`,
		`size(state.some.map(x, {'node': 'a', 'arg': x})) == 20000`,
	} {
		if v, err := evaluate(t, expression); v != types.True {
			t.Errorf("%s gave %v, %v", expression, v, err)
		}
	}
	for _, expression := range []string{
		`state.short.matches('a')`, `state.word.distinct()`, `state.word.sort()`, `1 in state.word`,
	} {
		if _, err := evaluate(t, expression); err == nil || !strings.Contains(err.Error(), "no such overload") {
			t.Errorf("%s gave %v", expression, err)
		}
	}
}
