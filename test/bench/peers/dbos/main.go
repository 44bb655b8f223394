// Command dbos prints the steps a second that DBOS does on the Postgres at a URL, with many
// 20-step workflows at once.
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

const (
	steps      = 20
	callers    = 16
	warmUp     = 2 * time.Second
	measureFor = 3 * time.Second
)

func chain(ctx dbos.Context, count int) (_ int, err error) {
	for i := 0; i < steps && err == nil; i++ {
		count, err = dbos.RunAsStep(ctx, func(context.Context) (int, error) { return count + 1, nil })
	}
	return count, err
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func main() {
	ctx := must(dbos.NewContext(context.Background(), dbos.Config{
		DatabaseURL: os.Args[1],
		AppName:     "bench",
		Logger:      slog.New(slog.DiscardHandler),
	}))
	dbos.RegisterWorkflow(ctx, chain)
	must(0, dbos.Launch(ctx))
	var finished atomic.Int64
	for i := range callers {
		go func() {
			// Callers that start together end together, which would make the count jump.
			time.Sleep(warmUp / 2 * time.Duration(i) / callers)
			for {
				if count := must(must(dbos.RunWorkflow(ctx, chain, 0)).GetResult()); count != steps {
					log.Fatalf("a workflow counted %d", count)
				}
				finished.Add(1)
			}
		}()
	}
	time.Sleep(warmUp)
	before := finished.Load()
	began := time.Now()
	time.Sleep(measureFor)
	fmt.Println(float64((finished.Load()-before)*steps) / time.Since(began).Seconds())
}
