package jsontext

import "testing"

func TestMendSurrogates(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{`"a\ud83d"`, `"a?"`},
		{`"\uDE00\uD83D"`, `"??"`},
		{`"\ud83d\ud83d\ude00"`, `"?\ud83d\ude00"`},
		{`"\ud83d\u0041\n"`, `"?\u0041\n"`},
		{`"\\ud83d \\\ud83d \ud7ff"`, `"\\ud83d \\? \ud7ff"`},
		{`{"\ud83d":"\ude00"}`, `{"?":"?"}`},
	} {
		if got := string(MendSurrogates([]byte(c.text))); got != c.want {
			t.Errorf("%s became %s, want %s", c.text, got, c.want)
		}
	}
}
