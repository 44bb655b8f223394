package records_test

import (
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/internal/storage/records"
)

func TestAnAliasGivesTheTimeOfItsCheckpoint(t *testing.T) {
	// The first is the example of RFC 9562, appendix A.5.
	for alias, want := range map[string]uint64{
		"1ec9414c-232a-6b00-b3c8-9f6bdeced846": uint64(time.Date(2022, 2, 22, 19, 22, 22, 0, time.UTC).UnixNano()),
		"919108f7-52d1-4320-9bac-f847db4148a8": 0,
		"00000000-0000-6000-8000-000000000000": 0,
		"ffffffff-ffff-6fff-8000-000000000000": 0,
		"18f3a2b4c5d6e7f8":                     0,
	} {
		if got := records.IDOfAlias(alias); got != want {
			t.Errorf("%s gives %d, want %d", alias, got, want)
		}
	}
}
