package soak

import (
	"io"
	"testing"
)

func TestOnlyGrowthFails(t *testing.T) {
	for name, c := range map[string]struct {
		value func(sample int) float64
		grows bool
	}{
		"level":            {func(int) float64 { return 50 }, false},
		"warming up":       {func(i int) float64 { return float64(min(i, 50)) }, false},
		"sawtooth":         {func(i int) float64 { return float64(20 + i%7*4) }, false},
		"within the noise": {func(i int) float64 { return float64(i) / samples }, false},
		"leak":             {func(i int) float64 { return 50 + float64(i)/5 }, true},
	} {
		var all table
		for i := range samples {
			all.add([]reading{{"steady", 1, 1}, {name, c.value(i), 1}})
		}
		if err := all.judge(io.Discard); (err != nil) != c.grows {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
