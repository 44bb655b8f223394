// Chaos runs graphs on a mesh of real processes under random faults, and counts broken promises.
// With -soak it checks instead that a mesh under steady load does not grow. See docs/chaos.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/stepmesh/stepmesh/test/chaos/internal/campaign"
	"github.com/stepmesh/stepmesh/test/chaos/internal/mesh"
	"github.com/stepmesh/stepmesh/test/chaos/internal/soak"
)

func main() {
	mesh.ServeIfWorker()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

type options struct {
	campaign.Config
	soak  time.Duration
	store string
}

func parse(args []string, out io.Writer) (o options, err error) {
	flags := flag.NewFlagSet("chaos", flag.ContinueOnError)
	flags.SetOutput(out)
	flags.IntVar(&o.Runs, "runs", 10_000, "how many runs to make, at least")
	flags.IntVar(&o.Faults, "faults", 200, "how many faults to inflict")
	flags.Uint64Var(&o.Seed, "seed", 0, "decides the faults and the threads (default random)")
	flags.IntVar(&o.Concurrency, "concurrency", 200, "the most threads under way at once")
	flags.DurationVar(&o.Pace, "pace", 1200*time.Millisecond, "the least time from one fault to the next")
	flags.DurationVar(&o.Lease, "lease", time.Second, "the coordinators' --lease")
	flags.DurationVar(&o.Grace, "grace", 3*time.Second, "the coordinators' --grace")
	flags.DurationVar(&o.Patience, "patience", 90*time.Second, "how long one thread may take")
	flags.StringVar(&o.Binary, "stepmesh", "bin/stepmesh", "the path of the stepmesh program")
	flags.StringVar(&o.Released, "released", "", "start on this built checkout of the released commit, and upgrade")
	flags.StringVar(&o.store, "store", "redis", "redis or postgres")
	flags.DurationVar(&o.soak, "soak", 0, "soak for this long, without faults, instead")
	switch err := flags.Parse(args); {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.Runs < 1 || o.Concurrency < 1 || o.Patience <= 0:
		return o, errors.New("-runs, -concurrency and -patience must be positive")
	case o.Faults < 0 || o.Pace < 0:
		return o, errors.New("-faults and -pace must not be negative")
	case o.soak != 0 && o.soak < time.Minute:
		return o, errors.New("-soak must be at least 1m")
	case o.store != "redis" && o.store != "postgres":
		return o, errors.New("-store must be redis or postgres")
	case o.store == "postgres" && o.soak != 0:
		return o, errors.New("-soak runs on Redis only")
	}
	if o.store == "postgres" {
		o.Postgres = true
		// The released commit cannot use it, so there is nothing to upgrade from.
		o.Released = ""
	}
	if o.Seed == 0 {
		o.Seed = 1 + rand.Uint64N(1_000_000)
	}
	if _, err := os.Stat(o.Binary); err != nil {
		return o, fmt.Errorf("-stepmesh: %w; run `make build`", err)
	}
	o.Binary, err = filepath.Abs(o.Binary)
	return o, err
}

func run(ctx context.Context, args []string, out io.Writer) error {
	o, err := parse(args, out)
	if err != nil {
		return err
	}
	o.Dir, err = os.MkdirTemp("", "stepmesh-chaos-")
	if err != nil {
		return err
	}
	if o.soak > 0 {
		fmt.Fprintf(out, "soaking for %v; logs are in %s\n", o.soak, o.Dir)
		err = soak.Run(ctx, soak.Config{Binary: o.Binary, Dir: o.Dir, Duration: o.soak}, out)
	} else {
		fmt.Fprintf(out, "seed %d; logs are in %s\n", o.Seed, o.Dir)
		err = campaign.Run(ctx, o.Config, out)
	}
	if err != nil {
		return fmt.Errorf("%w\nthe logs are kept in %s", err, o.Dir)
	}
	return os.RemoveAll(o.Dir)
}
