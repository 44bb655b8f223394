package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// measurement starts its own servers, takes one figure, and stops them.
type measurement func(context.Context) (float64, error)

type contender struct {
	name    string
	measure measurement
	samples []float64
	// missing is why it cannot run here.
	missing error
}

func (c *contender) median() float64 {
	if c.missing != nil {
		return math.NaN()
	}
	median, _ := spread(c.samples, "%f")
	return median
}

func onMesh(measure func(context.Context, *mesh) (float64, error)) measurement {
	return func(ctx context.Context) (figure float64, err error) {
		err = withMesh(func(ctx context.Context, m *mesh) error { figure, err = measure(ctx, m); return err })(ctx)
		return figure, err
	}
}

// compare measures each system in turn, round after round, so that all meet the same weather.
func compare(ctx context.Context) error {
	var (
		ours      = &contender{name: "Stepmesh, Go nodes", measure: onChain(throughput)}
		adapter   = &contender{name: "Stepmesh, LangGraph's graph", measure: onMesh(adapterThroughput)}
		postgres  = &contender{name: "LangGraph on Postgres", measure: langGraphOnPostgres("throughput")}
		redis     = &contender{name: "LangGraph on Redis", measure: langGraphOnRedis("throughput")}
		dbos      = &contender{name: "DBOS for Go on Postgres", measure: dbosThroughput}
		bare      = &contender{name: "The floor", measure: onFloor(throughput)}
		alone     = &contender{name: ours.name, measure: onChain(latency)}
		postgres1 = &contender{name: postgres.name, measure: langGraphOnPostgres("latency")}
		redis1    = &contender{name: redis.name, measure: langGraphOnRedis("latency")}
		bare1     = &contender{name: bare.name, measure: onFloor(latency)}

		many, one = []*contender{ours, adapter, postgres, redis, dbos, bare}, []*contender{alone, postgres1, redis1, bare1}
	)
	if !*withPeers {
		for _, c := range []*contender{adapter, postgres, redis, dbos, postgres1, redis1} {
			c.missing = errors.New("left out")
		}
	}
	for round := range *rounds {
		fmt.Printf("  round %d of %d\n", round+1, *rounds)
		for _, c := range slices.Concat(many, one) {
			if c.missing != nil {
				continue
			}
			sample, err := c.measure(ctx)
			if err == nil && sample == 0 {
				err = errors.New("no chain ended in the window; the machine must be idle")
			}
			if errors.Is(err, errMissing) {
				c.missing = err
			} else if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			c.samples = append(c.samples, sample)
		}
	}
	chart("steps a second, many 20-step chains at once", "%.0f", many)
	chart("ms a step, one chain alone", "%.3f", one)
	fmt.Println()
	native := better(math.Max, postgres, redis)
	ratio("throughput_vs_langgraph", ours.median()/native, atLeast, 6)
	ratio("throughput_vs_dbos", ours.median()/dbos.median(), atLeast, 1.25)
	ratio("throughput_vs_floor", ours.median()/bare.median(), atLeast, 0.5)
	ratio("latency_vs_langgraph", alone.median()/better(math.Min, postgres1, redis1), atMost, 0.5)
	ratio("python_vs_langgraph", adapter.median()/native, atLeast, 1)
	return nil
}

// better picks between the medians of two contenders, of which either may be missing.
func better(pick func(a, b float64) float64, a, b *contender) float64 {
	switch {
	case a.missing != nil:
		return b.median()
	case b.missing != nil:
		return a.median()
	}
	return pick(a.median(), b.median())
}

func chart(title, format string, contenders []*contender) {
	const width = 40
	longest := 0.0
	for _, c := range contenders {
		if c.missing == nil {
			longest = max(longest, c.median())
		}
	}
	fmt.Printf("\n  %s\n", title)
	for _, c := range contenders {
		if c.missing != nil {
			fmt.Printf("    %-28s %.200v\n", c.name, c.missing)
			continue
		}
		median, text := spread(c.samples, format)
		fmt.Printf("    %-28s %-*s %s\n", c.name, width, strings.Repeat("█", int(math.Round(width*median/longest))), text)
	}
}

const atLeast, atMost = "at least", "at most"

// ratios are what -json writes. One that needs a missing peer is null.
var ratios = map[string]*float64{}

func ratio(key string, value float64, bound string, target float64) {
	if math.IsNaN(value) {
		ratios[key] = nil
		report(key, "a peer is missing", "", false)
		return
	}
	ratios[key] = new(math.Round(value*1000) / 1000)
	report(key, fmt.Sprintf("%.2f", value), fmt.Sprint(bound, " ", target), bound == atLeast && value >= target || bound == atMost && value <= target)
}
