package system

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// It is not parallel, since it keeps the processors busy enough to starve other meshes' heartbeats.
func TestSizeLimitHoldsOnEveryHop(t *testing.T) {
	const limit, under, over = 32 << 20, 32<<20 - 1024, 32<<20 + 1
	m := startMesh(t, layout{})

	result, err := client.Invoke[blob](m.ctx, m.client, client.Request{
		Graph:  "blob",
		Thread: "under",
		Input:  blob{Text: strings.Repeat("x", under), Size: under},
	})
	m.must(err)
	want := []string{fmt.Sprintf("%d x, 0 y", under), fmt.Sprintf("0 x, %d y", under)}
	if !slices.Equal(result.Output.Got, want) {
		t.Errorf("the nodes got %q, want %q", result.Output.Got, want)
	}
	if got := strings.Count(result.Output.Text, "y"); got != under {
		t.Errorf("the caller got %d bytes, want %d", got, under)
	}
	// A new coordinator has to read the value back from Redis.
	m.restart(m.coordinators[0])
	state, err := m.client.State(m.ctx, "under", client.StateOptions{})
	m.must(err)
	if !strings.Contains(string(state.GetValues()), `"`+result.Output.Text+`"`) {
		t.Errorf("the stored state, of %d bytes, lacks the value", len(state.GetValues()))
	}

	_, err = client.Invoke[blob](m.ctx, m.client, client.Request{
		Graph:  "blob",
		Thread: "over",
		Input:  blob{Size: over},
	})
	m.requireCode(err, pb.ErrorCode_ERROR_CODE_LIMIT_EXCEEDED)
	// The size is the whole result's, which is a little more than the value's.
	message := fmt.Sprintf(`node "replace".* %d\d{3} bytes, over the limit of %d`, over/1000, limit)
	if !regexp.MustCompile(message).MatchString(err.Error()) {
		t.Errorf("the error does not name the node, the size and the limit: %v", err)
	}
	m.runChain("afterwards")
	m.requireNoTaskStartedTwice()
}
