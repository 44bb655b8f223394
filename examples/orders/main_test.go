package main

import (
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestRepliesOnceTheReviewPasses(t *testing.T) {
	mesh := stepmeshtest.Start(t, build())
	ask := func(question string) (client.Result[Answer], error) {
		return client.Invoke[Answer](t.Context(), mesh.Client, client.Request{
			Graph: "orders",
			Input: Question{question},
		})
	}
	for question, want := range map[string]Answer{
		"Where is a-1001?": {"Grace, your desk lamp arrives on Monday. Track it as TRK-17.", 2},
		"Where is order A-1002?": {
			"Alan, your keyboard arrives on Friday. Track it as TRK-42. We are sorry for the delay.",
			3,
		},
	} {
		if result, err := ask(question); err != nil || result.Output != want {
			t.Errorf("%s: got %+v and %v, want %+v", question, result.Output, err, want)
		}
	}
	if _, err := ask("Where is A-7?"); err == nil || !strings.Contains(err.Error(), "no known order") {
		t.Errorf("an unknown order gave %v", err)
	}
}
