// Package simulation runs the real coordinator and worker logic on a fake clock, over a store,
// queues and streams in memory that misbehave on a seeded schedule. It holds only tests.
//
// A seed fixes the workload and the faults, but not the order in which Go runs goroutines that
// wake at the same instant, so a failure may need a few tries to come back:
//
//	go test ./coordinator/internal/simulation -run RandomFaults -seed 17 -count 20
//	go test ./coordinator/internal/simulation -run RandomFaults -seeds 5000
package simulation
