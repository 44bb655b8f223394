package items

import (
	"crypto/sha256"
	"encoding/binary"
	"math"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

const (
	floatBytes = 4
	// vectorCacheBytes holds about 21,000 vectors of 1,536 dimensions.
	vectorCacheBytes = 128 << 20
	// cacheOverhead is about what an entry of the cache takes beside its floats.
	cacheOverhead = 256
)

// vectors are the embeddings of one item's texts, or of a query. They never change.
type vectors struct {
	digest string
	// values has one vector after another, and norms has the Euclidean length of each.
	values []float32
	norms  []float64
}

// parseVectors reads little-endian floats. It gives nil unless they make up whole vectors.
func parseVectors(data []byte, dimensions int) *vectors {
	if len(data) == 0 || dimensions == 0 || len(data)%(dimensions*floatBytes) != 0 {
		return nil
	}
	hash := sha256.New()
	hash.Write(binary.LittleEndian.AppendUint32(nil, uint32(dimensions)))
	hash.Write(data)
	v := &vectors{digest: string(hash.Sum(nil)[:16]), values: make([]float32, len(data)/floatBytes)}
	for i := range v.values {
		v.values[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[i*floatBytes:]))
	}
	for rest := v.values; len(rest) > 0; rest = rest[dimensions:] {
		v.norms = append(v.norms, math.Sqrt(dot(rest[:dimensions], rest)))
	}
	return v
}

func (v *vectors) finite() bool {
	for _, norm := range v.norms {
		if math.IsNaN(norm) || math.IsInf(norm, 0) {
			return false
		}
	}
	return true
}

func (v *vectors) record() []byte {
	data := make([]byte, 0, len(v.values)*floatBytes)
	for _, value := range v.values {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(value))
	}
	return records.Encode(&recordpb.Vectors{Data: data})
}

// score is the best cosine similarity with a query's one vector. A vector of zeros scores 0.
func (v *vectors) score(query *vectors) float64 {
	best := -1.0
	for i, norm := range v.norms {
		similarity := 0.0
		if scale := norm * query.norms[0]; scale > 0 {
			similarity = dot(query.values, v.values[i*len(query.values):]) / scale
		}
		best = max(best, similarity)
	}
	return min(best, 1)
}

// dot multiplies a with the start of b. It keeps four sums, so that no addition waits for the last.
func dot(a, b []float32) float64 {
	var s0, s1, s2, s3 float64
	for len(a) >= 4 && len(b) >= 4 {
		s0 += float64(a[0]) * float64(b[0])
		s1 += float64(a[1]) * float64(b[1])
		s2 += float64(a[2]) * float64(b[2])
		s3 += float64(a[3]) * float64(b[3])
		a = a[4:]
		b = b[4:]
	}
	for i := range a {
		s0 += float64(a[i]) * float64(b[i])
	}
	return s0 + s1 + s2 + s3
}

// size is the memory that the vectors take in the cache.
func (v *vectors) size() int { return len(v.values)*floatBytes + len(v.norms)*8 + cacheOverhead }

// remember caches vectors, which may be nil.
func (s *Store) remember(v *vectors) {
	if v != nil {
		s.vectors.Put(v.digest, v, v.size())
	}
}
