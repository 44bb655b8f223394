// Package queues names the queues that tickets travel on. It only names them: package tickets talks to NATS.
package queues

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Queue holds the tickets that one kind of worker can run.
type Queue struct {
	Namespace, Pool string
	// Either Graph and Version, or Name, are set.
	Graph, Version, Name string
	// Quick queues hold reduce and route tasks.
	Quick bool
	// Tool says that Name is a tool's.
	Tool bool
}

// Of lists the queues that a worker pulls from for one thing it hosts.
func Of(namespace string, hosted *pb.Hosted) []Queue {
	q := Queue{Namespace: namespace, Pool: hosted.GetPool()}
	q.Name = cmp.Or(hosted.GetTool(), hosted.GetName())
	q.Tool = hosted.GetTool() != ""
	if q.Name != "" {
		return []Queue{q}
	}
	q.Graph = hosted.GetGraph()
	q.Version = hosted.GetVersion()
	quick := q
	quick.Quick = true
	return []Queue{q, quick}
}

// Consumer names the queue. Users' text reaches NATS only as part of a hash.
func (q Queue) Consumer() string {
	hash := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %t %t", q.Pool, q.Graph, q.Version, q.Name, q.Quick, q.Tool))
	hint := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return -1
	}, strings.ToLower(q.Pool))
	return fmt.Sprintf("%.16s-%x", cmp.Or(hint, "pool"), hash[:10])
}

// Subject is where the queue's tickets are published.
func (q Queue) Subject() string { return SubjectPrefix(q.Namespace) + q.Consumer() }

// Wire tells a worker where to pull.
func (q Queue) Wire() *pb.Queue {
	return &pb.Queue{Stream: StreamName(q.Namespace), Consumer: q.Consumer(), Quick: q.Quick}
}

// SubjectPrefix starts the subjects of a namespace's queues.
func SubjectPrefix(namespace string) string { return "stepmesh." + namespace + "." }

// StreamName names the JetStream stream that holds a namespace's queues.
func StreamName(namespace string) string { return "stepmesh-" + namespace }
