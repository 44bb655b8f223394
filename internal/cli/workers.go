package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type workersCommand struct{}

func (*workersCommand) Run(ctx context.Context, s *session) error {
	fleet, err := s.mesh.Workers(ctx)
	switch {
	case err != nil:
		return err
	case s.JSON:
		s.out.json(fleet)
		return nil
	case len(fleet.GetPools()) == 0:
		s.note("There are no workers in %s, and no tasks that wait for one.", s.namespaceInWords())
		return nil
	}
	s.printPools(fleet.GetPools())
	rows := [][]string{{"WORKER", "SLOTS", "RUNNING", "CONNECTED", "POOLS", "HOSTS"}}
	for _, w := range fleet.GetWorkers() {
		var pools, hosts []string
		for _, hosted := range w.GetHosted() {
			what := hosted.GetName() + hosted.GetTool()
			if what == "" {
				what = hosted.GetGraph() + "@" + hosted.GetVersion()
			}
			pools = append(pools, hosted.GetPool())
			hosts = append(hosts, what)
		}
		rows = append(rows, []string{
			w.GetId(),
			fmt.Sprint(w.GetSlots()),
			fmt.Sprint(w.GetRunningTasks()),
			when(w.GetConnectedAt()),
			few(pools),
			few(hosts),
		})
	}
	if len(rows) > 1 {
		s.out.line("")
		s.out.table(rows)
	}
	return nil
}

func few(names []string) string {
	const most = 5
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > most {
		names = append(names[:most:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}

func (s *session) printPools(pools []*pb.Pool) {
	rows := [][]string{{"POOL", "WORKERS", "SLOTS", "WAITING", "RUNNING"}}
	for _, pool := range pools {
		rows = append(rows, []string{
			pool.GetName(),
			fmt.Sprint(pool.GetWorkers()),
			fmt.Sprint(pool.GetSlots()),
			fmt.Sprint(pool.GetWaitingTasks()),
			fmt.Sprint(pool.GetRunningTasks()),
		})
	}
	s.out.table(rows)
}
