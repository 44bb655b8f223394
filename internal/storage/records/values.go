package records

import (
	"context"
	"slices"

	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
)

const (
	// largestInline is about the size of a reference and its record's key.
	largestInline  = 64
	smallestCached = 4 << 10
	smallestSized  = 64 << 10
	// ShownCopies is how often a value is in memory on its way from the store to a caller.
	ShownCopies = 6
)

type chainKey struct {
	thread Address
	chain  uint64
}

// SaveValue stores a value unless it is small or is stored already, and refers to it.
func (t *Thread) SaveValue(name string, v *value.Value) *recordpb.Value {
	if v.Len() <= largestInline {
		return &recordpb.Value{Name: name, Inline: v.Bytes()}
	}
	if v.Place().Version == 0 {
		blob := &recordpb.Blob{}
		blob.Base, blob.Delta = v.Save(t.NewID())
		if blob.GetDelta() == nil {
			blob.Full = v.Bytes()
		}
		t.Insert(blobKey(v.Place().Chain, v.Place().Version), blob)
		t.cache(v)
	}
	return refer(name, v)
}

// refer names a value that is stored.
func refer(name string, v *value.Value) *recordpb.Value {
	ref := &recordpb.Value{Name: name, Chain: v.Place().Chain, Version: v.Place().Version}
	if v.Len() >= smallestSized {
		ref.Size = uint32(v.Len())
	}
	return ref
}

// SizeOf adds up the large values among some, without reading them.
func SizeOf(refs []*recordpb.Value) (size int) {
	for _, ref := range refs {
		size += int(ref.GetSize())
	}
	return size
}

func (t *Thread) cache(v *value.Value) {
	if v.Len() >= smallestCached && !t.staged {
		t.db.values.Put(chainKey{t.Address, v.Place().Chain}, v, v.Footprint())
	}
}

// Loader rebuilds values, reading each stored delta once however many values need it.
type Loader struct {
	thread *Thread
	blobs  map[uint64]*recordpb.Blob
	// latest holds, by chain, the value that was last built.
	latest map[uint64]*value.Value
	// readThrough holds, by chain, the version up to which blobs has all of it.
	readThrough map[uint64]uint64
	// loaded is the size of the values that have been given out.
	loaded int
}

// Loader returns a loader that holds on to what it has read.
func (t *Thread) Loader() *Loader { return &Loader{thread: t} }

// Value loads what ref refers to. The hold of the call in ctx is made to cover all that the loader has loaded.
func (l *Loader) Value(ctx context.Context, ref *recordpb.Value) (*value.Value, error) {
	if len(ref.GetInline()) > 0 {
		return value.New(ref.GetInline()), nil
	}
	if err := budget.Need(ctx, ShownCopies*(l.loaded+int(ref.GetSize()))); err != nil {
		return nil, err
	}
	v, err := l.load(ctx, ref)
	if err != nil {
		return nil, err
	}
	l.loaded += v.Len()
	return v, budget.Arrived(ctx, l.loaded, ShownCopies)
}

func (l *Loader) load(ctx context.Context, ref *recordpb.Value) (*value.Value, error) {
	chain := ref.GetChain()
	version := ref.GetVersion()
	cached := l.thread.db.values.Get(chainKey{l.thread.Address, chain})
	known := l.latest[chain]
	if known == nil {
		known = cached
	}
	// First try what is at hand, then the deltas since, then the whole chain.
	v, err := l.build(chain, version, known)
	if v == nil && err == nil && known != nil && known.Place().Version < version {
		err = l.read(ctx, chain, known.Place().Version+1, version)
		if err == nil {
			v, err = l.build(chain, version, known)
		}
	}
	if v == nil && err == nil {
		err = l.read(ctx, chain, chain, version)
		if err == nil {
			v, err = l.build(chain, version, nil)
		}
	}
	if err != nil {
		return nil, err
	}
	if v == nil {
		return nil, damaged(blobKey(chain, version), "is missing, or what it builds on is")
	}
	if l.latest == nil {
		l.latest = map[uint64]*value.Value{}
	}
	l.latest[chain] = v
	if cached == nil || cached.Place().Version < version {
		l.thread.cache(v)
	}
	return v, nil
}

func (l *Loader) read(ctx context.Context, chain, from, through uint64) error {
	had := l.readThrough[chain]
	if through <= had {
		return nil
	}
	leavesNoGap := from == chain || from <= had+1
	from = max(from, had+1)
	entries, err := l.thread.Scan(ctx, Span{blobKey(chain, from), blobKey(chain, through+1)})
	blobs, err := All[recordpb.Blob](entries, err)
	if l.blobs == nil {
		l.blobs = map[uint64]*recordpb.Blob{}
		l.readThrough = map[uint64]uint64{}
	}
	if err == nil && leavesNoGap {
		l.readThrough[chain] = through
	}
	for i, blob := range blobs {
		l.blobs[LastID(entries[i])] = blob
	}
	return err
}

// build gives nil if a blob that it needs has not been read. known may be nil.
func (l *Loader) build(chain, version uint64, known *value.Value) (v *value.Value, err error) {
	var deltas []uint64
	for v == nil {
		switch blob := l.blobs[version]; {
		case known != nil && known.Place().Version == version:
			v = known
		case blob == nil || blob.GetBase() >= version:
			return nil, nil
		case len(blob.GetFull()) > 0:
			v = value.New(blob.GetFull())
			v.Restore(value.Place{Chain: chain, Version: version})
		default:
			deltas = append(deltas, version)
			version = blob.GetBase()
		}
	}
	for _, version := range slices.Backward(deltas) {
		v, err = v.Patch(l.blobs[version].GetDelta())
		if err != nil {
			return nil, damaged(blobKey(chain, version), "does not fit the value before it")
		}
		v.Restore(value.Place{Chain: chain, Version: version})
	}
	return v, nil
}

// Named is a channel's value.
type Named struct {
	Name  string
	Value *value.Value
}

// Values loads what refs refer to, in order.
func (l *Loader) Values(ctx context.Context, refs []*recordpb.Value) ([]Named, error) {
	values := make([]Named, len(refs))
	for i, ref := range refs {
		v, err := l.Value(ctx, ref)
		if err != nil {
			return nil, err
		}
		values[i] = Named{ref.GetName(), v}
	}
	return values, nil
}
