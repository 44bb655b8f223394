//go:build linux

package main

import (
	"fmt"
	"time"
)

// patience bounds each wait. The node's processors are emulated, and may be shared.
const patience = 10 * time.Minute

// failure unwinds a check to [attempt], as t.Fatal does in a test.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func expect(holds bool, format string, args ...any) {
	if !holds {
		check(fmt.Errorf(format, args...))
	}
}

// attempt returns the first failure of step.
func attempt(step func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	step()
	return nil
}

// await repeats step until it does not fail.
func await(what string, step func()) {
	deadline := time.Now().Add(patience)
	for {
		err := attempt(step)
		if err == nil {
			return
		}
		expect(time.Now().Before(deadline), "gave up waiting for %s: %w", what, err)
		time.Sleep(2 * time.Second)
	}
}
