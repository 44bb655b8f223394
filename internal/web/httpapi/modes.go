package httpapi

import (
	"cmp"
	"maps"
	"slices"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	modeValues      = pb.StreamMode_STREAM_MODE_VALUES
	modeUpdates     = pb.StreamMode_STREAM_MODE_UPDATES
	modeMessages    = pb.StreamMode_STREAM_MODE_MESSAGES
	modeCustom      = pb.StreamMode_STREAM_MODE_CUSTOM
	modeTasks       = pb.StreamMode_STREAM_MODE_TASKS
	modeCheckpoints = pb.StreamMode_STREAM_MODE_CHECKPOINTS
	modeEvents      = pb.StreamMode_STREAM_MODE_EVENTS
)

// sources says what each mode is made from.
var sources = map[string][]pb.StreamMode{
	"values":         {modeValues},
	"updates":        {modeUpdates},
	"messages-tuple": {modeMessages},
	"messages":       {modeMessages},
	"custom":         {modeCustom},
	"tasks":          {modeTasks},
	"checkpoints":    {modeCheckpoints},
	"debug":          {modeTasks, modeCheckpoints},
	"tools":          {modeUpdates},
	"events":         {modeEvents},
}

// everyMode shows each recorded event once. It lacks "events", which a run records only if it is named.
var everyMode = []string{"values", "updates", "messages-tuple", "custom", "tasks", "checkpoints"}

func checkModes(modes []string) error {
	for _, mode := range modes {
		if sources[mode] == nil {
			return oneOf("stream_mode", cmp.Or(mode, " "), slices.Sorted(maps.Keys(sources))...)
		}
	}
	return nil
}

func wireModes(modes []string) (wire []pb.StreamMode) {
	for _, mode := range modes {
		wire = append(wire, sources[mode]...)
	}
	slices.Sort(wire)
	return slices.Compact(wire)
}
