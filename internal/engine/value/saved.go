package value

import (
	"slices"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// recordOverhead is about what one more record adds to a read, in bytes.
	recordOverhead = 64
	// maxReadFactor is how much more than the value itself its deltas may cost to read.
	maxReadFactor = 4
)

// Place is where a value is stored. The zero Place means nowhere yet.
type Place struct {
	// Chain is the version of the full value that this one's deltas start from.
	Chain   uint64
	Version uint64
}

// step is a delta in a value's past.
type step struct {
	from   uint64
	delta  *pb.Delta
	before *step
}

// Place returns where the value is stored.
func (v *Value) Place() Place { return v.place }

// Save gives a new value its version, and says what to store: a delta and the version it applies
// to, or nil for the whole text. Call it before other goroutines can see the value.
func (v *Value) Save(version uint64) (base uint64, delta *pb.Delta) {
	size := deltaSize(v.delta)
	if v.base == nil || v.base.place.Version == 0 || size > v.Len()*3/4 ||
		v.base.readCost+size+recordOverhead > maxReadFactor*v.Len() {
		v.base = nil
		v.delta = nil
		v.Restore(Place{version, version})
		return 0, nil
	}
	base = v.base.place.Version
	delta = v.delta
	v.Restore(Place{v.base.place.Chain, version})
	return base, delta
}

// Restore records that a value just made by New or Patch is the one stored at place.
func (v *Value) Restore(place Place) {
	v.place = place
	v.readCost = v.Len()
	if v.base != nil {
		v.history = &step{v.base.place.Version, v.delta, v.base.history}
		v.readCost = v.base.readCost + deltaSize(v.delta) + recordOverhead + patchCost(v.delta, v.Len())
	}
	v.base = nil
	v.delta = nil
}

// Label gives a value just made by New or Patch its version, and lets go of its past.
func (v *Value) Label(version uint64) {
	v.place = Place{Version: version}
	v.base = nil
	v.delta = nil
}

// Footprint is about how much memory the value keeps alive.
func (v *Value) Footprint() int { return cap(v.head) + v.readCost }

// Since returns the deltas that lead to v from the nearest of the given versions. It reports
// false if there is no such way that is shorter than the text.
func (v *Value) Since(versions []uint64) (base uint64, deltas []*pb.Delta, ok bool) {
	if len(versions) == 0 || v.place.Version == 0 {
		return 0, nil, false
	}
	if slices.Contains(versions, v.place.Version) {
		return v.place.Version, nil, true
	}
	size := 0
	for s := v.history; s != nil; s = s.before {
		size += deltaSize(s.delta) + patchCost(s.delta, v.Len())
		if size >= v.Len() {
			break
		}
		deltas = append(deltas, s.delta)
		if slices.Contains(versions, s.from) {
			slices.Reverse(deltas)
			return s.from, deltas, true
		}
	}
	return 0, nil, false
}
