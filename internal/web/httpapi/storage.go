package httpapi

import pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"

type recordSizes struct {
	Count uint64 `json:"count"`
	Bytes uint64 `json:"bytes"`
}

func sizesOf(s *pb.RecordSizes) recordSizes { return recordSizes{s.GetCount(), s.GetBytes()} }

type channelSizes struct {
	Versions uint64 `json:"versions"`
	Bytes    uint64 `json:"bytes"`
}

type valueSizes struct {
	recordSizes
	ByChannel map[string]channelSizes `json:"by_channel"`
}

type threadStorage struct {
	ThreadID      string      `json:"thread_id"`
	TotalBytes    uint64      `json:"total_bytes"`
	Checkpoints   recordSizes `json:"checkpoints"`
	ChannelValues valueSizes  `json:"channel_values"`
	PendingWrites recordSizes `json:"pending_writes"`
}

func (c *call) threadStorage(*none) (threadStorage, error) {
	found, err := c.Coordinator.GetThread(c.ctx, &pb.GetThreadRequest{
		Namespace:   c.namespace,
		ThreadId:    c.threadID(),
		WithStorage: true,
	})
	stored := found.GetStorage()
	shown := threadStorage{
		ThreadID:      c.threadID(),
		Checkpoints:   sizesOf(stored.GetCheckpoints()),
		ChannelValues: valueSizes{sizesOf(stored.GetValues()), map[string]channelSizes{}},
		PendingWrites: sizesOf(stored.GetTasks()),
	}
	shown.TotalBytes = shown.Checkpoints.Bytes + shown.ChannelValues.Bytes + shown.PendingWrites.Bytes
	for name, sizes := range stored.GetChannels() {
		shown.ChannelValues.ByChannel[name] = channelSizes{sizes.GetCount(), sizes.GetBytes()}
	}
	return shown, err
}
