package lease

import (
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Accord says whether every live coordinator treats threads as this one does, in some respect. It has held without a
// break between two readings if they are equal and hold.
type Accord struct {
	Holds bool
	// Breaks counts the looks at the leases in which it did not hold.
	Breaks int
}

// Accords are as the latest look at the leases found them.
type Accords struct {
	// Index is on keeping up the index of threads by their last change, and Retention on the defaults for it.
	Index, Retention Accord
}

// SetRetention tells other coordinators this one's defaults. Call it before Renew.
func (l *Lease) SetRetention(defaults *pb.Retention) { l.record.Retention = defaults }

// Accords is safe for concurrent use.
func (l *Lease) Accords() Accords { return l.status.Load().accords }

// after is the accords after a look that found these leases.
func (a Accords) after(own *recordpb.Lease, live []*recordpb.Lease) Accords {
	indexes := true
	retains := true
	for _, other := range live {
		indexes = indexes && other.GetIndexesChanges()
		retains = retains && proto.Equal(other.GetRetention(), own.GetRetention())
	}
	return Accords{Index: a.Index.after(indexes), Retention: a.Retention.after(retains)}
}

func (a Accord) after(holds bool) Accord {
	a.Holds = holds
	if !holds {
		a.Breaks++
	}
	return a
}
