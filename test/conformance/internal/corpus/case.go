// Package corpus loads cases, and is the only holder of their expectations.
package corpus

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/test/conformance/internal/canon"
	"github.com/stepmesh/stepmesh/test/conformance/internal/script"
)

// Case is a script with what LangGraph did on each of its calls.
type Case struct {
	Name string
	// Place is the file, with the line if it holds several cases.
	Place        string
	Script       script.Script
	expectations []expectation
}

type expectation struct {
	fields canon.Object
	omit   []string
}

// Compare lists how the observations of the script's first calls differ from the expectations.
func (c *Case) Compare(observations []canon.Object) []string {
	var differences []string
	for i, observation := range observations {
		want := c.expectations[i].fields
		got := canon.Mask(observation).(canon.Object)
		for _, key := range c.expectations[i].omit {
			delete(got, key)
		}
		keys := slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got)))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			expected := field(want, key)
			seen := field(got, key)
			if expected != seen {
				differences = append(differences,
					fmt.Sprintf("call %d (%s) %s: expected %s, got %s", i, c.Script.Calls[i].Kind, key, expected, seen))
			}
		}
	}
	return differences
}

func field(object canon.Object, key string) string {
	if v, present := object[key]; present {
		return canon.Text(v)
	}
	return "nothing"
}
