package graph

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stepmesh/stepmesh/internal/engine/value"
)

// Lists grow and fork at random, and each reader then scribbles on what it got.
func TestAGrownListDecodesAsAFreshOneDoes(t *testing.T) {
	type history []Message
	random := rand.New(rand.NewPCG(1, 2))
	item := func() string {
		return fmt.Sprintf(`{"id":"%d","content":%q,"tool_calls":[{"id":"c","name":"t","args":{"n":1}}],`+
			`"usage":{"n":2}}`, random.Int(), strings.Repeat("x", 3000))
	}
	values := []*value.Value{value.New([]byte("[" + item() + "]"))}
	for range 100 {
		v := values[max(0, len(values)-1-random.IntN(3))]
		if random.IntN(3) > 0 {
			v = v.Extend([]byte(item()))
			values = append(values, v)
		}
		var got, want history
		if err := decodeValue(v, reflect.ValueOf(&got)); err != nil || json.Unmarshal(v.Bytes(), &want) != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
		for i := range got {
			got[i].Content = "changed"
			got[i].ToolCalls[0].Args[1] = '!'
			got[i].Extra["usage"][1] = '!'
			got[i].Extra["new"] = nil
		}
		if random.IntN(10) == 0 {
			var ids []struct{ ID string }
			err := decodeValue(v, reflect.ValueOf(&ids))
			if err != nil || len(ids) != len(want) || ids[len(ids)-1].ID != want[len(want)-1].ID {
				t.Fatalf("as another type: %v, %v", ids, err)
			}
		}
	}
}
