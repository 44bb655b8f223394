package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
)

// agentPart is one kind of work on which the systems are compared.
type agentPart struct {
	name, title string
	load        load
	// timesFirstToken makes its figure the wait for the first token, instead of the CPU of a turn.
	timesFirstToken bool
	// vsAegra and vsFloor are its ratios. One with no key is not reported.
	vsAegra, vsFloor goal
}

// goal is a figure's key, and the most that it should be.
type goal struct {
	key  string
	most float64
}

var agentParts = []agentPart{
	{
		name:    "agent-burst",
		title:   "ms of CPU a turn, 16 chats at once, a model that answers at once",
		load:    load{graph: instantAgent, chats: 16, turns: 2},
		vsAegra: goal{"agent_cpu_vs_aegra", 0.33},
		vsFloor: goal{"agent_cpu_vs_floor", 1.6},
	},
	{
		name:    "agent-paced",
		title:   "ms of CPU a turn, 20 chats at once, each at 50 tokens a second",
		load:    load{graph: pacedAgent, chats: 20, turns: 1},
		vsAegra: goal{"paced_cpu_vs_aegra", 0.6},
	},
	{
		name:    "agent-long",
		title:   "ms of CPU a turn, in a chat of 500 messages of 1 KiB",
		load:    load{graph: instantAgent, chats: 1, turns: 4, history: 500},
		vsAegra: goal{"long_chat_vs_aegra", 0.2},
	},
	{
		name:            "agent-first",
		title:           "ms from the request to the first token, one chat at a time",
		load:            load{graph: instantAgent, chats: 9, turns: 1},
		timesFirstToken: true,
		vsAegra:         goal{"first_token_vs_aegra", 0.3},
	},
}

// agentWarmUp fills a new server's pools and caches.
var agentWarmUp = load{graph: instantAgent, chats: 16, turns: 1}

// agentSystem is a system that runs the agent, with its figures.
type agentSystem struct {
	name string
	// serve is nil for the floor, which has no server.
	serve serving
	// profileFolder is empty for a system that is not profiled.
	profileFolder string
	missing       error
	// samples has a figure for each round, by the name of the part.
	samples map[string][]float64
	// shares divides those figures between the processes.
	shares map[string][]map[string]float64
}

// compareAgents measures each system in turn, round after round, on new servers.
func compareAgents(ctx context.Context) error {
	ours := &agentSystem{name: "Stepmesh, Python agent", serve: servePythonAgent, profileFolder: "python"}
	oursInGo := &agentSystem{name: "Stepmesh, Go agent", serve: serveGoAgent, profileFolder: "go"}
	withRedis := &agentSystem{name: "Aegra with Redis", serve: serveAegraWithRedis}
	withoutRedis := &agentSystem{name: "Aegra without Redis", serve: serveAegraWithoutRedis}
	bare := &agentSystem{name: "The floor"}
	systems := []*agentSystem{ours, oursInGo, withRedis, withoutRedis, bare}
	if !*withPeers {
		withRedis.missing = errors.New("left out")
		withoutRedis.missing = withRedis.missing
	}
	parts := slices.DeleteFunc(slices.Clone(agentParts), func(part agentPart) bool { return !chosen(part.name) })
	if err := takeTurns(ctx, systems, parts); err != nil {
		return err
	}
	for _, part := range parts {
		chartAgents(part, systems)
		cost := ours.on(part).median()
		if part.vsFloor.key != "" {
			ratio(part.vsFloor.key, cost/bare.on(part).median(), atMost, part.vsFloor.most)
		}
		aegra := better(math.Min, withRedis.on(part), withoutRedis.on(part))
		ratio(part.vsAegra.key, cost/aegra, atMost, part.vsAegra.most)
		ratio(part.vsAegra.key+"_with_redis", cost/withRedis.on(part).median(), atMost, part.vsAegra.most)
	}
	return nil
}

func takeTurns(ctx context.Context, systems []*agentSystem, parts []agentPart) error {
	for _, s := range systems {
		s.samples = map[string][]float64{}
		s.shares = map[string][]map[string]float64{}
	}
	total := roundsOr(3)
	for round := range total {
		fmt.Printf("  round %d of %d\n", round+1, total)
		for _, s := range systems {
			if s.missing != nil {
				continue
			}
			err := s.measure(ctx, parts)
			if errors.Is(err, errMissing) {
				s.missing = err
			} else if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	for _, s := range systems {
		if err := s.profile(ctx, parts); err != nil {
			return fmt.Errorf("profiling %s: %w", s.name, err)
		}
	}
	return nil
}

func (s *agentSystem) measure(ctx context.Context, parts []agentPart) error {
	if s.serve == nil {
		return s.measureFloor(ctx, parts)
	}
	return s.serve(ctx, func(server *agentServer) error {
		if err := agentWarmUp.run(ctx, server.address); err != nil {
			return fmt.Errorf("warming up: %w", err)
		}
		for _, part := range parts {
			if err := s.measurePart(ctx, server, part); err != nil {
				return fmt.Errorf("%s: %w", part.name, err)
			}
		}
		return nil
	})
}

func (s *agentSystem) measurePart(ctx context.Context, server *agentServer, part agentPart) error {
	if part.timesFirstToken {
		wait, err := part.load.firstToken(ctx, server)
		s.samples[part.name] = append(s.samples[part.name], wait)
		return err
	}
	shares, err := part.load.cpuOfTurn(ctx, server)
	total := 0.0
	for _, share := range shares {
		total += share
	}
	s.samples[part.name] = append(s.samples[part.name], total)
	s.shares[part.name] = append(s.shares[part.name], shares)
	return err
}

func (s *agentSystem) measureFloor(ctx context.Context, parts []agentPart) error {
	if err := installed(agentPython); err != nil {
		return err
	}
	command := slices.Concat([]string{"env"}, noTracing, []string{agentPython, filepath.Join(agentProject, "floor.py")})
	for _, part := range parts {
		if part.timesFirstToken {
			continue
		}
		l := part.load
		args := []string{l.graph, fmt.Sprint(l.chats), fmt.Sprint(l.turns), fmt.Sprint(l.history)}
		used, err := figure(ctx, slices.Concat(command, args)...)
		if err != nil {
			return err
		}
		s.samples[part.name] = append(s.samples[part.name], used)
	}
	return nil
}

// on gives the system's figures for one part.
func (s *agentSystem) on(part agentPart) *contender {
	return &contender{name: s.name, samples: s.samples[part.name], missing: s.missing}
}

func chartAgents(part agentPart, systems []*agentSystem) {
	var contenders []*contender
	for _, s := range systems {
		if s.serve != nil || !part.timesFirstToken {
			contenders = append(contenders, s.on(part))
		}
	}
	chart(part.title, "%.1f", contenders)
	for _, s := range systems {
		if shares := s.shares[part.name]; len(shares) > 0 {
			fmt.Printf("    %s, by process: %s\n", s.name, medianShares(shares))
		}
	}
}

func medianShares(rounds []map[string]float64) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(rounds[0])) {
		var samples []float64
		for _, shares := range rounds {
			samples = append(samples, shares[name])
		}
		median, _ := spread(samples, "%f")
		words = append(words, fmt.Sprintf("%s %.1f", name, median))
	}
	return strings.Join(words, ", ")
}
