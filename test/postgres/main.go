// Command postgres runs a throwaway PostgreSQL on loopback, for tests that are not written in Go and for trying things
// by hand. Its arguments are settings, such as fsync=off. It prints the server's URL, and removes the server when it is
// interrupted or its input ends.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	server, err := testenv.StartPostgres(os.Args[1:]...)
	if err != nil {
		fmt.Fprintln(os.Stderr, "postgres:", err)
		os.Exit(1)
	}
	defer server.Close()
	fmt.Println(server.URL)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	<-ctx.Done()
}
