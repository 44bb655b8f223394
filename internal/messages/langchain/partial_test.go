package langchain

import (
	"encoding/json"
	"testing"
)

func TestArgumentsAreShownAsTheyGrow(t *testing.T) {
	for text, want := range map[string]string{
		``:                              `{}`,
		`{"que`:                         `{}`,
		`{"query":`:                     `{}`,
		`{"query": "tid`:                `{"query":"tid"}`,
		`{"a":"x\`:                      `{"a":"x"}`,
		`{"a":"x\u00`:                   `{"a":"x"}`,
		`{"a":"\"}", "b": [1, {"c": tr`: `{"a":"\"}","b":[1,{}]}`,
		`{"a":[1,2],`:                   `{"a":[1,2]}`,
		`{"a":12`:                       `{"a":12}`,
		`[1`:                            `{}`,
		`}{`:                            `{}`,
	} {
		if got := string(argumentsSoFar(text)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	const whole = `{"a":"é\n\u00e9\\","b":[{"c":null},[],-1.5e3],"d":{}}`
	for end := range len(whole) + 1 {
		if got := argumentsSoFar(whole[:end]); !json.Valid(got) {
			t.Errorf("%s: got %s", whole[:end], got)
		}
	}
}
