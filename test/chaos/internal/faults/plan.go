// Package faults plans faults from a seed, and inflicts them on a mesh.
package faults

import (
	"math/rand/v2"
	"time"

	"github.com/stepmesh/stepmesh/test/chaos/internal/mesh"
)

// Role is a kind of process.
type Role string

// The roles.
const (
	Database      Role = "database"
	NATS          Role = "nats"
	Store         Role = "checkpointsvc"
	Coordinator   Role = "coordinator"
	Worker        Role = "worker"
	Gateway       Role = "gateway"
	PythonWorker  Role = "python worker"
	WaitingWorker Role = "waiting worker"
)

// Action is what is done to a process.
type Action string

// The actions.
const (
	Kill      Action = "SIGKILL"
	Terminate Action = "SIGTERM"
	Freeze    Action = "SIGSTOP"
	Wipe      Action = "wipe"
	// Cut parts a worker from all coordinators, or a coordinator from all who call it.
	Cut Action = "cut"
	// CutStore and StallStore part a coordinator from the store. A stall delivers its writes late.
	CutStore   Action = "cut from store"
	StallStore Action = "stall to store"
	// Rollout replaces each Go worker in turn with one of a new build, and Undo with one of the build before.
	Rollout Action = "rollout"
	Undo    Action = "undo"
)

// Fault is one step of a plan.
type Fault struct {
	Role   Role
	Index  int
	Action Action
	// Hold is how long the process stays down, frozen or cut off, or a deploy rests after each worker.
	Hold time.Duration
}

// Plan returns count faults for a mesh with the given lease and grace. They are dealt from a
// shuffled deck, so that even a short plan has most kinds.
func Plan(seed uint64, count int, lease, grace time.Duration) []Fault {
	// Long enough for a takeover and the grace period after it to run out.
	long := lease + grace + 2*time.Second
	kinds := []struct {
		role    Role
		of      int
		action  Action
		longest time.Duration
	}{
		{Coordinator, mesh.Coordinators, Kill, 2 * lease},
		{Coordinator, mesh.Coordinators, Kill, long},
		{Coordinator, mesh.Coordinators, Terminate, lease},
		{Coordinator, mesh.Coordinators, Freeze, 2 * lease},
		{Coordinator, mesh.Coordinators, Freeze, long},
		// Workers cannot be heard meanwhile. Well within the grace, that must not cost them a task.
		{Coordinator, mesh.Coordinators, Cut, grace / 6},
		{Coordinator, mesh.Coordinators, CutStore, long},
		{Coordinator, mesh.Coordinators, StallStore, long},
		{Worker, mesh.Workers, Kill, lease},
		{Worker, mesh.Workers, Terminate, lease},
		{Worker, mesh.Workers, Freeze, long},
		{Worker, mesh.Workers, Cut, long},
		{Worker, 1, Rollout, grace},
		{Worker, 1, Undo, grace},
		{PythonWorker, mesh.PythonWorkers, Kill, lease},
		{PythonWorker, mesh.PythonWorkers, Terminate, lease},
		{PythonWorker, mesh.PythonWorkers, Freeze, long},
		{WaitingWorker, mesh.WaitingWorkers, Kill, lease},
		{WaitingWorker, mesh.WaitingWorkers, Freeze, long},
		{Gateway, mesh.Gateways, Kill, 2 * lease},
		{Gateway, mesh.Gateways, Terminate, lease},
		{Gateway, mesh.Gateways, Freeze, long},
		{Store, mesh.Stores, Kill, 2 * lease},
		{Store, mesh.Stores, Terminate, lease},
		{Store, mesh.Stores, Freeze, 2 * lease},
		{Database, 1, Kill, lease},
		{Database, 1, Freeze, long},
		{NATS, 1, Wipe, lease},
		{NATS, 1, Kill, lease},
	}
	random := rand.New(rand.NewPCG(seed, 0))
	var plan []Fault
	for len(plan) < count {
		for _, i := range random.Perm(len(kinds)) {
			kind := kinds[i]
			hold := time.Duration(float64(kind.longest) * (0.3 + 0.7*random.Float64())).Round(time.Millisecond)
			plan = append(plan, Fault{kind.role, random.IntN(kind.of), kind.action, hold})
		}
	}
	return plan[:count]
}
