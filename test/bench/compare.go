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

// meshMeasurement takes one figure on a new mesh.
type meshMeasurement func(context.Context, *mesh) (float64, error)

// contender is a system to measure. It sets either onMesh or alone.
type contender struct {
	name    string
	onMesh  meshMeasurement
	alone   measurement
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

func (c *contender) measure(ctx context.Context) (float64, error) {
	if c.alone != nil {
		return c.alone(ctx)
	}
	var sample float64
	take := withMesh(func(ctx context.Context, m *mesh) (err error) {
		sample, err = c.onMesh(ctx, m)
		return err
	})
	err := take(ctx)
	return sample, err
}

// measureInTurn measures each system in turn, round after round, so that other load on the machine affects all alike.
func measureInTurn(ctx context.Context, contenders []*contender) error {
	total := roundsOr(5)
	for round := range total {
		fmt.Printf("  round %d of %d\n", round+1, total)
		for _, c := range contenders {
			if c.missing != nil {
				continue
			}
			sample, err := c.measure(ctx)
			if err == nil && sample == 0 {
				err = errors.New("no chain ended while it was measured; the machine must be idle")
			}
			if errors.Is(err, errMissing) {
				c.missing = err
			} else if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			c.samples = append(c.samples, sample)
		}
	}
	return nil
}

// comparePostgres measures Stepmesh and LangGraph on servers with the same settings.
func comparePostgres(ctx context.Context) error {
	ours := &contender{name: "Stepmesh on Postgres", alone: meshOnPostgres(onChain(throughput))}
	theirs := &contender{name: "LangGraph on Postgres", alone: langGraphOnPostgres("throughput")}
	oursLatency := &contender{name: ours.name, alone: meshOnPostgres(onChain(latency))}
	theirLatency := &contender{name: theirs.name, alone: langGraphOnPostgres("latency")}
	if !*withPeers {
		theirs.missing = errors.New("left out")
		theirLatency.missing = theirs.missing
	}
	if err := measureInTurn(ctx, []*contender{ours, theirs, oursLatency, theirLatency}); err != nil {
		return err
	}
	chart("steps a second, many 20-step chains at once", "%.0f", []*contender{ours, theirs})
	chart("ms a step, one chain alone", "%.3f", []*contender{oursLatency, theirLatency})
	fmt.Println()
	ratio("postgres_throughput_vs_langgraph", ours.median()/theirs.median(), atLeast, 4)
	return nil
}

// compare measures Stepmesh on Redis beside its peers and the floor.
func compare(ctx context.Context) error {
	ours := &contender{name: "Stepmesh, Go nodes", onMesh: onChain(throughput)}
	adapter := &contender{name: "Stepmesh, LangGraph's graph", onMesh: adapterThroughput}
	postgres := &contender{name: "LangGraph on Postgres", alone: langGraphOnPostgres("throughput")}
	redis := &contender{name: "LangGraph on Redis", onMesh: langGraphOnRedis("throughput")}
	dbos := &contender{name: "DBOS for Go on Postgres", alone: dbosThroughput}
	bare := &contender{name: "The floor", onMesh: onFloor(throughput)}
	many := []*contender{ours, adapter, postgres, redis, dbos, bare}

	oursLatency := &contender{name: ours.name, onMesh: onChain(latency)}
	postgresLatency := &contender{name: postgres.name, alone: langGraphOnPostgres("latency")}
	redisLatency := &contender{name: redis.name, onMesh: langGraphOnRedis("latency")}
	bareLatency := &contender{name: bare.name, onMesh: onFloor(latency)}
	one := []*contender{oursLatency, postgresLatency, redisLatency, bareLatency}

	if !*withPeers {
		for _, c := range []*contender{adapter, postgres, redis, dbos, postgresLatency, redisLatency} {
			c.missing = errors.New("left out")
		}
	}
	if err := measureInTurn(ctx, slices.Concat(many, one)); err != nil {
		return err
	}
	chart("steps a second, many 20-step chains at once", "%.0f", many)
	chart("ms a step, one chain alone", "%.3f", one)
	fmt.Println()
	native := better(math.Max, postgres, redis)
	ratio("throughput_vs_langgraph", ours.median()/native, atLeast, 6)
	ratio("throughput_vs_dbos", ours.median()/dbos.median(), atLeast, 1.25)
	ratio("throughput_vs_floor", ours.median()/bare.median(), atLeast, 0.5)
	ratio("latency_vs_langgraph", oursLatency.median()/better(math.Min, postgresLatency, redisLatency), atMost, 0.5)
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
		bar := strings.Repeat("█", int(math.Round(width*median/longest)))
		fmt.Printf("    %-28s %-*s %s\n", c.name, width, bar, text)
	}
}

const atLeast, atMost = "at least", "at most"

// ratios are what -json writes. One that needs a missing peer, or whose run failed, is null.
// KEY_target is the target of KEY.
var ratios = map[string]*float64{}

func ratio(key string, value float64, bound string, target float64) {
	ratios[key+"_target"] = &target
	if math.IsNaN(value) {
		ratios[key] = nil
		report(key, "a peer is missing")
		return
	}
	ratios[key] = new(math.Round(value*1000) / 1000)
	met := value >= target
	if bound == atMost {
		met = value <= target
	}
	reportTarget(key, fmt.Sprintf("%.2f", value), fmt.Sprint(bound, " ", target), met)
}
