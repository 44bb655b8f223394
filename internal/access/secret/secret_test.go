package secret

import (
	"errors"
	"fmt"
	"net/url"
	"testing"
)

func TestFilter(t *testing.T) {
	f := NewFilter("12345678", "12345678-more", `a/b "c" <d>`, "short")
	for text, want := range map[string]string{
		"12345678-more, 12345678, short": "[hidden], [hidden], short",
		`a%2Fb+%22c%22+%3Cd%3E`:          mask,
		`a\/b \"c\" \u003cd\u003e`:       mask,
	} {
		if got := f.Text(text); got != want {
			t.Errorf("%s gave %s", text, got)
		}
	}
	const text = `{"n":123456789,"\\":["x\u00312345678","\"\u00e9"]}`
	const want = `{"n":123456789,"\\":["x[hidden]","\"\u00e9"]}`
	if got := f.JSON([]byte(text)); string(got) != want {
		t.Errorf("got %s", got)
	}
	failed := &url.Error{Op: "Get", URL: "http://host/?key=x", Err: errors.New("no 12345678")}
	err := f.Error(fmt.Errorf("asking: %w", failed))
	if err.Error() != "asking: no [hidden]" || errors.Unwrap(err) != nil {
		t.Errorf("got %#v", err)
	}
}
