package tickets

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/stepmesh/stepmesh/internal/transport/queues"
)

// mostReplicas is how many copies of a stream a cluster keeps.
const mostReplicas = 3

var errNoLeader = errors.New("the stream has no leader")

// stream is what a publisher remembers of the JetStream stream that holds one namespace's queues.
type stream struct {
	p               *Publisher
	namespace, name string

	// mu is held for the whole of an Ensure.
	mu sync.Mutex
	// leader is the server that led the stream at the last look.
	leader string
	// vacancy is zero unless the last look found no leader.
	vacancy vacancy
}

// vacancy is an unbroken series of looks that found no leader.
type vacancy struct {
	first, last time.Time
	// reconnects tells the connection that they were made on.
	reconnects uint64
}

func (p *Publisher) streamOf(namespace string) *stream {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.streams[namespace] == nil {
		p.streams[namespace] = &stream{p: p, namespace: namespace, name: queues.StreamName(namespace)}
	}
	return p.streams[namespace]
}

func (s *stream) isClustered() bool { return s.p.conn.ConnectedClusterName() != "" }

// open returns the stream once it has a leader. It creates one that is missing, and replaces one that can store
// nothing or elect no leader. A stream in memory cannot elect one after its replicas have restarted.
func (s *stream) open(ctx context.Context) (jetstream.Stream, error) {
	opened, err := s.look(ctx)
	isMissing := errors.Is(err, jetstream.ErrStreamNotFound)
	if err == nil || isMissing || !s.isClustered() {
		s.vacancy = vacancy{}
	} else {
		s.noteVacancy()
	}
	switch {
	case err == nil && opened.CachedInfo().Config.Storage == jetstream.MemoryStorage && s.p.hasOnlyFiles(ctx):
		return s.replace(ctx, "it is in memory, and NATS has room only in files")
	case err == nil:
		return opened, nil
	case isMissing:
		return s.create(ctx)
	case s.vacancy.last.Sub(s.vacancy.first) > s.p.electionWithin:
		return s.replace(ctx, "it can elect no leader")
	}
	return nil, fmt.Errorf("stream %s: %w", s.name, err)
}

func (s *stream) look(ctx context.Context) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	opened, err := s.p.js.Stream(ctx, s.name)
	if err != nil {
		return nil, err
	}
	return opened, s.noteLeader(opened)
}

func (s *stream) noteLeader(opened jetstream.Stream) error {
	cluster := opened.CachedInfo().Cluster
	if cluster == nil || cluster.Name == "" {
		return nil
	}
	s.leader = cluster.Leader
	if cluster.Leader == "" {
		return errNoLeader
	}
	return nil
}

// noteVacancy starts the series anew after a time in which nobody looked, since there may have been a leader then.
func (s *stream) noteVacancy() {
	now := time.Now()
	reconnects := s.p.conn.Stats().Reconnects
	if reconnects != s.vacancy.reconnects || now.Sub(s.vacancy.last) > s.p.electionWithin/2 {
		s.vacancy = vacancy{first: now, reconnects: reconnects}
	}
	s.vacancy.last = now
}

func (s *stream) replace(ctx context.Context, reason string) (jetstream.Stream, error) {
	s.p.log.Warn("making the stream of a namespace's queues anew", "stream", s.name, "reason", reason)
	s.vacancy = vacancy{}
	deletion, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	err := s.p.js.DeleteStream(deletion, s.name)
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("deleting stream %s, since %s: %w", s.name, reason, err)
	}
	return s.create(ctx)
}

// create gives the stream as many replicas as NATS can place. It is in memory, unless NATS has room only in files.
func (s *stream) create(ctx context.Context) (jetstream.Stream, error) {
	replicas := 1
	if s.isClustered() {
		// Behind one address, a cluster does not say how many servers it has.
		replicas = mostReplicas
	}
	storages := []jetstream.StorageType{jetstream.MemoryStorage, jetstream.FileStorage}
	if s.p.hasOnlyFiles(ctx) {
		storages = []jetstream.StorageType{jetstream.FileStorage}
	}
	var err error
	for ; replicas > 0; replicas-- {
		for _, storage := range storages {
			var created jetstream.Stream
			created, err = s.createWith(ctx, replicas, storage)
			switch {
			case err == nil:
				return created, s.noteLeader(created)
			case errors.Is(err, jetstream.ErrStreamNameAlreadyInUse):
				return s.look(ctx) // another coordinator was quicker
			case !isRefusal(err):
				return nil, fmt.Errorf("creating stream %s: %w", s.name, err)
			}
		}
	}
	return nil, fmt.Errorf("creating stream %s, in memory or in files: %w", s.name, err)
}

func (s *stream) createWith(
	ctx context.Context, replicas int, storage jetstream.StorageType,
) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	return s.p.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: s.name, Subjects: []string{queues.SubjectPrefix(s.namespace) + "*"},
		Retention: jetstream.WorkQueuePolicy, Storage: storage, Replicas: replicas, NoAck: true,
		// Old tickets are repeats of newer ones, or are out of date.
		MaxAge: 2 * time.Minute, MaxMsgs: 1 << 20, Discard: jetstream.DiscardNew,
	})
}
