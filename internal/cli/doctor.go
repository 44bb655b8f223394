package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

//nolint:lll // a struct tag cannot be broken
type doctorCommand struct {
	Timeout time.Duration `default:"15s" placeholder:"TIME" help:"How long to wait for each coordinator. Default ${default}."`
}

// Run asks each coordinator in --address by itself, so that a healthy one cannot hide another.
func (c *doctorCommand) Run(ctx context.Context, s *session) error {
	addresses := strings.Split(s.Address, ",")
	reports := make([]*pb.DiagnoseResponse, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() { reports[i] = c.examine(ctx, s, strings.TrimSpace(address)) })
	}
	asking.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var verdict error
	for i, report := range reports {
		if slices.ContainsFunc(report.GetChecks(), hasFailed) {
			verdict = exitFailed
		}
		if s.JSON {
			s.out.json(report)
			continue
		}
		if i > 0 {
			s.out.line("")
		}
		s.printDiagnosis(report)
	}
	return verdict
}

func hasFailed(check *pb.Check) bool { return check.GetLevel() == pb.CheckLevel_CHECK_LEVEL_FAILED }

func (c *doctorCommand) examine(ctx context.Context, s *session, address string) *pb.DiagnoseResponse {
	silent := fmt.Errorf("no coordinator answers at %s within %v", address, c.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, silent)
	defer cancel()
	var report *pb.DiagnoseResponse
	mesh, err := client.New(client.Config{
		Address:   address,
		Namespace: s.Namespace,
		Keys:      s.keys.Loaded(),
		Patience:  c.Timeout,
	})
	if err == nil {
		defer mesh.Close()
		report, err = mesh.Diagnose(ctx)
	}
	reached := &pb.Check{
		Name:   "address",
		Level:  pb.CheckLevel_CHECK_LEVEL_OK,
		Detail: "a coordinator answers at " + address,
	}
	if err != nil {
		reached.Level = pb.CheckLevel_CHECK_LEVEL_FAILED
		reached.Detail = err.Error()
		if !errors.Is(err, silent) && client.Code(err) != fault.Unavailable {
			reached.Detail = address + ": " + reached.GetDetail()
		}
	}
	return &pb.DiagnoseResponse{Checks: append([]*pb.Check{reached}, report.GetChecks()...), Pools: report.GetPools()}
}

func (s *session) printDiagnosis(report *pb.DiagnoseResponse) {
	var checks [][]string
	for _, check := range report.GetChecks() {
		checks = append(checks, []string{nameOf(check.GetLevel()), check.GetName(), check.GetDetail()})
	}
	s.out.table(checks)
	if len(report.GetPools()) == 0 {
		return
	}
	s.out.line("")
	s.printPools(report.GetPools())
}
