package tuning

import "testing"

func TestAServiceTakesAllCoresOnlyWhileHalfAreNotEnough(t *testing.T) {
	g := governor{half: 2}
	for i, stretch := range []struct {
		busyCores float64
		samples   int
		needsAll  bool
	}{
		{1.7, 100, false},
		{1.9, 1, true},
		{1.5, 100, true},
		{1, calmSamples - 1, true},
		{1.5, 1, true},
		{1, calmSamples - 1, true},
		{1, 1, false},
	} {
		for range stretch.samples {
			g.observe(stretch.busyCores)
		}
		if g.needsAll != stretch.needsAll {
			t.Errorf("after stretch %d, needing all cores is %t", i, g.needsAll)
		}
	}
}
