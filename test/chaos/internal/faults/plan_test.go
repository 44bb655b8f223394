package faults

import (
	"slices"
	"testing"
	"time"
)

func TestSeedDecidesThePlan(t *testing.T) {
	plan := func(seed uint64) []Fault { return Plan(seed, 50, time.Second, 3*time.Second) }
	if len(plan(1)) != 50 || !slices.Equal(plan(1), plan(1)) || slices.Equal(plan(1), plan(2)) {
		t.Fatalf("seed 1 gave %v, and seed 2 gave %v", plan(1), plan(2))
	}
}
