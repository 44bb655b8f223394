package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

const agentProfileSpan = 8 * time.Second

// profile saves CPU profiles if -profile asks for them. It has servers of its own, so no figure includes its cost.
func (s *agentSystem) profile(ctx context.Context, parts []agentPart) error {
	if *profileDir == "" || s.profileFolder == "" || s.missing != nil {
		return nil
	}
	return s.serve(ctx, func(server *agentServer) error {
		if err := agentWarmUp.run(ctx, server.address); err != nil {
			return err
		}
		for _, part := range parts {
			dir := filepath.Join(*profileDir, part.name, s.profileFolder)
			if err := server.profile(ctx, part.load, dir); err != nil {
				return err
			}
		}
		return nil
	})
}

func (a *agentServer) profile(ctx context.Context, l load, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	var profiles errgroup.Group
	pythons := 0
	for _, s := range a.processes {
		if s.http != "" {
			profiles.Go(func() error { return s.profile(ctx, agentProfileSpan, dir) })
		} else if s.name == "python" {
			pythons++
			file := filepath.Join(dir, fmt.Sprint("python", pythons, ".txt"))
			profiles.Go(func() error {
				profilePython(ctx, s.PID(), file)
				return nil
			})
		}
	}
	var err error
	for began := time.Now(); err == nil && time.Since(began) < agentProfileSpan; {
		err = l.run(ctx, a.address)
	}
	return errors.Join(err, profiles.Wait())
}

// profilePython saves folded stacks. py-spy may be missing or not allowed to attach, which fails nothing.
func profilePython(ctx context.Context, pid int, file string) {
	_, err := output(ctx, agentPySpy, "record", "--nonblocking", "--format", "raw", "--output", file,
		"--pid", fmt.Sprint(pid), "--duration", fmt.Sprint(agentProfileSpan.Seconds()))
	if err != nil {
		fmt.Printf("  no profile of Python: %.200v\n", err)
	}
}
