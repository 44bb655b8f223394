package soak

import (
	"fmt"
	"io"
	"strings"
)

// tolerance is the share by which the last third's mean may exceed the middle third's. Something
// that grows steadily from nothing exceeds it by two thirds.
const tolerance = 0.10

// table holds a row for each thing measured, and in it every reading.
type table [][]reading

func (t *table) add(readings []reading) {
	if *t == nil {
		*t = make(table, len(readings))
	}
	for i, r := range readings {
		(*t)[i] = append((*t)[i], r)
	}
}

// judge prints the table, and returns an error that names what has grown.
func (t table) judge(out io.Writer) error {
	var grown []string
	fmt.Fprintf(out, "%-30s %9s %9s %9s %8s\n", "", "first", "middle", "last", "change")
	for _, row := range t {
		third := len(row) / 3
		first := mean(row[:third])
		middle := mean(row[third : 2*third])
		last := mean(row[2*third:])
		verdict := "flat"
		if last-middle > max(middle*tolerance, row[0].noise) {
			verdict = "GROWS"
			grown = append(grown, row[0].name)
		}
		fmt.Fprintf(out, "%-30s %9.1f %9.1f %9.1f %+7.1f%%  %s\n", row[0].name, first, middle, last,
			100*(last-middle)/middle, verdict)
	}
	if len(grown) > 0 {
		return fmt.Errorf("not flat: %s", strings.Join(grown, "; "))
	}
	return nil
}

func mean(readings []reading) (sum float64) {
	for _, r := range readings {
		sum += r.value
	}
	return sum / float64(len(readings))
}
