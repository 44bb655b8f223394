package rediskv

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// waitTimeout outlasts the second between fsyncs, and ends before a client gives up on its stream.
const waitTimeout = 2 * time.Second

// durability is what must happen to a commit before it counts.
type durability struct {
	replicas int
	fsync    bool
}

func (d durability) wanted() bool { return d.replicas > 0 || d.fsync }

// command covers the writes before it on the same connection.
func (d durability) command(ctx context.Context) *redis.Cmd {
	if d.fsync {
		return redis.NewCmd(ctx, "WAITAOF", 1, d.replicas, waitTimeout.Milliseconds())
	}
	return redis.NewCmd(ctx, "WAIT", d.replicas, waitTimeout.Milliseconds())
}

// verify checks the counts, since both commands report a timeout as success.
func (d durability) verify(reply *redis.Cmd) error {
	if !d.fsync {
		replicas, err := reply.Int()
		if err != nil {
			return fmt.Errorf("WAIT: %w", err)
		}
		if replicas < d.replicas {
			return fmt.Errorf("the commit reached %d of %d replicas in %v", replicas, d.replicas, waitTimeout)
		}
		return nil
	}
	counts, err := reply.Int64Slice()
	switch {
	case err != nil:
		return fmt.Errorf("WAITAOF: %w", err)
	case len(counts) != 2:
		return fmt.Errorf("WAITAOF answered %v", counts)
	case counts[0] < 1:
		return fmt.Errorf("the commit did not reach the primary's disk in %v", waitTimeout)
	case counts[1] < int64(d.replicas):
		return fmt.Errorf("the commit reached the disks of %d of %d replicas in %v", counts[1], d.replicas, waitTimeout)
	}
	return nil
}
