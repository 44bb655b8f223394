// Command bench measures a mesh of separate processes on real NATS and on Redis with its
// append-only file synced every second, and the systems that it competes with.
// It checks every result that it times.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/pprof"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stepmesh/stepmesh/internal/process/tuning"
	"github.com/stepmesh/stepmesh/nodeworker"
)

type benchmark struct {
	name string
	run  func(context.Context) error
}

var benchmarks = []benchmark{
	{"agent", compareAgents},
	{"bytes", agentBytes},
	{"compare", compare},
	{"postgres", comparePostgres},
	{"outgrown", outgrown},
	{"cost", withMesh(stepCost)},
	{"fanout", withMesh(fanOut)},
	{"chat", withMesh(longChat, "--replay-window", "2s")},
	{"halfload", withMesh(halfLoad)},
	{"tokens", withMesh(tokenDelay)},
	{"memory", withMesh(activeMemory)},
	{"startup", withMesh(startUp)},
	{"dev", compareDev},
	{"overload", overload},
	{"lists", compareLists},
	{"idle", withMesh(idleStreams)},
	{"paused", withMesh(pausedThreads)},
	{"waiting", withMesh(waitingCost)},
	{"fairness", withMesh(fairness)},
	{"takeover", withMesh(takeover)},
	{"tools", withMesh(toolScaling)},
}

func names() (list []string) {
	for _, b := range benchmarks {
		list = append(list, b.name)
	}
	for _, part := range agentParts {
		list = append(list, part.name)
	}
	for _, part := range byteParts {
		list = append(list, part.name)
	}
	for _, part := range floods {
		list = append(list, "overload-"+part.name)
	}
	return list
}

func onlyNames() []string { return strings.FieldsFunc(*only, func(r rune) bool { return r == ',' }) }

// chosen says whether -only asks for a benchmark, or for a part of one, which is named BENCHMARK-PART.
func chosen(name string) bool {
	return len(onlyNames()) == 0 || slices.ContainsFunc(onlyNames(), func(asked string) bool {
		return asked == name || strings.HasPrefix(name, asked+"-") || strings.HasPrefix(asked, name+"-")
	})
}

// roundsOr is -rounds, or a benchmark's own number where that is not given.
func roundsOr(usual int) int {
	if *rounds == 0 {
		return usual
	}
	return *rounds
}

// withMesh gives a benchmark a new mesh. flags are the coordinators'; all else is at its default.
func withMesh(run func(context.Context, *mesh) error, flags ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		m, err := startMesh(onRedis, flags)
		defer m.stop()
		if err != nil {
			return err
		}
		return run(ctx, m)
	}
}

var (
	only          = new(string) // main declares its flag, whose help needs the benchmarks, which read it
	withPeers     = flag.Bool("peers", true, "compare with the other systems, and not with the floor alone")
	rounds        = flag.Int("rounds", 0, "how many times to measure each system; 0 is each benchmark's own number")
	threads       = flag.Int("threads", 0, "GOMAXPROCS of NATS, each service and each Go worker; 0 leaves it alone")
	jsonFile      = flag.String("json", "", "a file for the ratios, as one flat object")
	binary        = flag.String("stepmesh", "bin/stepmesh", "the binary to measure")
	profileDir    = flag.String("profile", "", "a folder for CPU profiles of the services under cost and agent")
	durable       = flag.Bool("durable", false, "make PostgreSQL wait for its disk at each commit, for every system")
	sharedBuffers = flag.Int("shared-buffers", 128, "the MiB of PostgreSQL's buffers under outgrown")
	asWorker      = flag.String("worker", "", "serve the benchmarks' graphs, and profiles at this address")
	withAgents    = flag.Bool("agents", false, "with -worker, serve the Go agents instead")
	asFloorWorker = flag.Bool("floor-worker", false,
		"be the floor's worker, for the coordinator and the NATS that follow")
)

const timeLimit = 45 * time.Minute

func main() {
	flag.StringVar(only, "only", "", "the benchmarks to run, separated by commas: "+strings.Join(names(), ", "))
	flag.Parse()
	if *asWorker != "" {
		profiles := &http.Server{
			Addr:              *asWorker,
			Handler:           http.HandlerFunc(pprof.Profile),
			ReadHeaderTimeout: time.Second,
		}
		go func() { _ = profiles.ListenAndServe() }() // asking for a profile would report it
		if *withAgents {
			nodeworker.Main(goAgents()...)
			return
		}
		nodeworker.Main(append(slices.Concat(graphs(), waitingGraphs()), backlogGraph())...)
		return
	}
	tuning.Collector()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	if *asFloorWorker {
		return runFloorWorker(ctx, flag.Arg(0), flag.Arg(1))
	}
	unknown := func(name string) bool { return !slices.Contains(names(), name) }
	if *rounds < 0 || slices.ContainsFunc(onlyNames(), unknown) {
		return errors.New("-only names an unknown benchmark, or -rounds is negative; see -help")
	}
	if *sharedBuffers < 1 {
		return errors.New("-shared-buffers must be positive")
	}
	for _, b := range benchmarks {
		if !chosen(b.name) {
			continue
		}
		fmt.Println(b.name)
		if err := b.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
	}
	if *jsonFile == "" {
		return nil
	}
	text, err := json.MarshalIndent(ratios, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(*jsonFile, append(text, '\n'), 0o600)
}

// report prints a figure that has no target.
func report(what, figure string) { printRow(what, figure, "") }

// reportTarget prints a figure, and how it stands against its target.
func reportTarget(what, figure, target string, met bool) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	printRow(what, figure, "target "+target+": "+verdict)
}

func printRow(what, figure, verdict string) { fmt.Printf("  %-52s %-32s %s\n", what, figure, verdict) }

// spread sorts samples and gives their median, with the least and the greatest.
func spread(samples []float64, format string) (median float64, text string) {
	slices.Sort(samples)
	median = samples[len(samples)/2]
	return median, fmt.Sprintf(format+" ("+format+" to "+format+")", median, samples[0], samples[len(samples)-1])
}

// timed runs work several times, and returns how many milliseconds each took.
func timed(times int, work func() error) ([]float64, error) {
	samples := make([]float64, times)
	for i := range samples {
		began := time.Now()
		if err := work(); err != nil {
			return nil, err
		}
		samples[i] = float64(time.Since(began)) / float64(time.Millisecond)
	}
	return samples, nil
}
