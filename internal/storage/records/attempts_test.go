package records

import (
	"cmp"
	"testing"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

func TestOnlyTheAttemptsOfOneCallShareAKey(t *testing.T) {
	t.Parallel()
	const checkpoint = 7
	attempts := []string{"pay 0", "pay 0\x1e2", "pay 0\x1e3"}
	others := []string{"pay 1", "pay 0\x1e", "pay 0\x1e0", "pay 0\x1e02", "pay 0\x1ex", "pay 0\x1e4294967296"}
	ids := map[string]bool{}
	keys := map[string]bool{}
	for _, inherited := range []*recordpb.Inheritance{nil, {Newest: checkpoint, Salt: 1}} {
		keyOf := func(callKey string) string {
			id := CallID(checkpoint, "caller", "tools", callKey)
			ids[id] = true
			return cmp.Or(IdempotencyKey(inherited, id, callKey), id)
		}
		first := keyOf(attempts[0])
		keys[first] = true
		for _, callKey := range attempts[1:] {
			if key := keyOf(callKey); key != first {
				t.Errorf("%q has the key %s, and the first attempt has %s", callKey, key, first)
			}
		}
		for _, callKey := range others {
			keys[keyOf(callKey)] = true
		}
	}
	if len(ids) != len(attempts)+len(others) || len(keys) != 2*(1+len(others)) {
		t.Errorf("there are %d ids and %d keys", len(ids), len(keys))
	}
}
