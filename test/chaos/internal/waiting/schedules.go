package waiting

import (
	"context"
	"fmt"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// TickEvery is the period of each schedule. No outage lasts as long, so no two ticks may become one. There are as many
// schedules as it has seconds, and they take turns.
const TickEvery = 30 * time.Second

// Ticks is what a schedule did from its first tick to its end.
type Ticks struct {
	Schedule   string
	First, End time.Time
	// Runs has the tick of each run that it started.
	Runs []time.Time
}

func (p *Player) createSchedules(ctx context.Context) error {
	for second := range int(TickEvery.Seconds()) {
		id := fmt.Sprint(ticked, "-", second)
		made, err := p.Client.CreateSchedule(ctx, client.Schedule{
			ID:   id,
			Cron: fmt.Sprintf("* * * * * %d/%d", second, int(TickEvery.Seconds())),
			Run:  client.Request{Graph: ticked, Thread: id, Input: state{}},
		})
		if err != nil {
			return err
		}
		p.evidence.Schedules = append(p.evidence.Schedules, Ticks{Schedule: id, First: made.GetNextTickAt().AsTime()})
	}
	return nil
}

func (p *Player) endSchedules(ctx context.Context) error {
	for i := range p.evidence.Schedules {
		if err := p.endSchedule(ctx, &p.evidence.Schedules[i]); err != nil {
			return fmt.Errorf("schedule %s: %w", p.evidence.Schedules[i].Schedule, err)
		}
	}
	return nil
}

func (p *Player) endSchedule(ctx context.Context, ticks *Ticks) error {
	// The end is a little ahead, so that no tick after it can have been started.
	ticks.End = time.Now().Add(time.Second)
	schedule, err := p.Client.UpdateSchedule(ctx, client.Schedule{ID: ticks.Schedule, EndsAt: ticks.End}, "ends_at")
	for err == nil && schedule.GetNextTickAt() != nil {
		rpc.Sleep(ctx, pause)
		schedule, err = p.Client.Schedule(ctx, ticks.Schedule)
	}
	if err != nil || schedule.GetLastTick() == nil {
		return err
	}
	for run, err := range p.Client.Runs(ctx, ticks.Schedule) {
		if err != nil {
			return err
		}
		tick, err := tickOf(run)
		if err != nil {
			return err
		}
		ticks.Runs = append(ticks.Runs, tick)
	}
	return nil
}

func tickOf(run *pb.Run) (time.Time, error) {
	metadata, err := client.Decode[struct {
		Tick time.Time `json:"tick"`
	}](run.GetMetadata())
	return metadata.Tick, err
}
