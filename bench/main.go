// Command bench measures a mesh of separate processes on real NATS and on Redis with its
// append-only file synced every second. It checks every result that it times.
package main

import (
	"context"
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

	"github.com/stepmesh/stepmesh/nodeworker"
)

type benchmark struct {
	name string
	// flags are the coordinators'. All else is left at its default.
	flags []string
	run   func(context.Context, *mesh) error
}

var benchmarks = []benchmark{
	{"latency", nil, latency},
	{"throughput", nil, throughput},
	{"fanout", nil, fanOut},
	{"chat", []string{"--replay-window", "2s"}, chatStorage},
	{"paused", nil, pausedThreads},
	{"takeover", nil, takeover},
	{"tools", nil, toolScaling},
}

var (
	only       = flag.String("only", "", "the benchmarks to run, separated by commas: latency, throughput, fanout, chat, paused, takeover, tools")
	binary     = flag.String("stepmesh", "bin/stepmesh", "the binary to measure")
	profileDir = flag.String("profile", "", "a folder for CPU profiles of the services under the throughput benchmark")
	asWorker   = flag.String("worker", "", "serve the benchmarks' graphs, and profiles at this address")
)

const timeLimit = 20 * time.Minute

func main() {
	if flag.Parse(); *asWorker != "" {
		profiles := &http.Server{Addr: *asWorker, Handler: http.HandlerFunc(pprof.Profile), ReadHeaderTimeout: time.Second}
		go func() { _ = profiles.ListenAndServe() }() // asking for a profile would report it
		nodeworker.Main(append(graphs(), backlogGraph())...)
		return
	}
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
	chosen := slices.DeleteFunc(slices.Clone(benchmarks), func(b benchmark) bool {
		return *only != "" && !slices.Contains(strings.Split(*only, ","), b.name)
	})
	if len(chosen) == 0 {
		return errors.New("-only names no benchmark; see -help")
	}
	for _, b := range chosen {
		fmt.Println(b.name)
		m, err := startMesh(b.flags)
		if err == nil {
			err = b.run(ctx, m)
		}
		if m.stop(); err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
	}
	return nil
}

// report prints a figure, and how it stands against its target if it has one.
func report(what, figure, target string, met bool) {
	verdict := ""
	switch {
	case target != "" && met:
		verdict = "target " + target + ": met"
	case target != "":
		verdict = "target " + target + ": MISSED"
	}
	fmt.Printf("  %-52s %-32s %s\n", what, figure, verdict)
}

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
