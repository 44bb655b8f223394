package items

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/items/fields"
	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/hooks/project"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// One call of the embedder has at most textsPerCall texts. It stops sooner once the texts, or their
// vectors, have reached bytesPerCall.
const (
	textsPerCall = 256
	bytesPerCall = 1 << 20
)

// index is how a namespace's items are embedded at present.
type index struct {
	namespace  string
	settings   *project.Settings
	hooks      *hooks.Hub
	maxBytes   int
	dimensions int
	// paths and recipe are for items that name no fields of their own.
	paths  []string
	recipe []byte
}

// indexOf gives nil if the namespace has no index.
func (s *Store) indexOf(namespace string, settings *project.Settings) *index {
	declared := settings.GetStore().GetIndex()
	if declared == nil {
		return nil
	}
	x := &index{
		namespace: namespace, settings: settings, hooks: s.Hooks, maxBytes: s.MaxBytes,
		dimensions: int(declared.GetDimensions()), paths: declared.GetFields(),
	}
	if len(x.paths) == 0 {
		x.paths = []string{fields.Whole}
	}
	x.recipe = x.recipeFor(x.paths)
	return x
}

// recipeFor stands for all that decides an item's vectors, but for its value. The result is stored.
func (x *index) recipeFor(paths []string) []byte {
	embedder := x.settings.GetStore().GetIndex().GetEmbedder()
	hash := sha256.Sum256(fmt.Appendf(nil, "%+q %d %+q", embedder, x.dimensions, paths))
	return hash[:8]
}

func (x *index) recipeOf(item *recordpb.Item) []byte {
	if item.GetIndex() == nil {
		return x.recipe
	}
	return x.recipeFor(item.GetIndex().GetFields())
}

// embeddingOf describes an item's vectors, which are nil if it has no text to embed.
func (x *index) embeddingOf(item *recordpb.Item, v *vectors) *recordpb.Embedding {
	embedding := &recordpb.Embedding{Recipe: x.recipeOf(item)}
	if v != nil {
		embedding.Count = uint32(len(v.norms))
		embedding.Digest = []byte(v.digest)
	}
	return embedding
}

// textsOf gives the texts to embed for each item.
func (x *index) textsOf(items []*recordpb.Item) ([][]string, error) {
	all := make([][]string, len(items))
	total := 0
	for i, item := range items {
		paths := x.paths
		if item.GetIndex() != nil {
			paths = item.GetIndex().GetFields()
		}
		texts, fits := fields.Texts(item.GetValue(), paths, x.maxBytes)
		if !fits {
			return nil, fault.New(fault.LimitExceeded,
				"the item has more than %d bytes of text to embed; index fewer fields", x.maxBytes)
		}
		all[i] = texts
		total += len(texts) * x.dimensions * floatBytes
		if total > x.maxBytes {
			return nil, fault.New(fault.LimitExceeded,
				"the vectors would be over the limit of %d bytes; index fewer fields", x.maxBytes)
		}
	}
	return all, nil
}

// embedDocuments gives the vectors for each item's texts, or nil where it has none. A text that
// several items have is embedded once.
func (x *index) embedDocuments(ctx context.Context, texts [][]string) ([]*vectors, error) {
	var distinct []string
	positions := map[string]int{}
	for _, text := range slices.Concat(texts...) {
		if _, seen := positions[text]; !seen {
			positions[text] = len(distinct)
			distinct = append(distinct, text)
		}
	}
	var encoded [][]byte
	for len(encoded) < len(distinct) {
		part, err := x.ask(ctx, &pb.Embed{Texts: x.firstCall(distinct[len(encoded):])})
		if err != nil {
			return nil, err
		}
		encoded = append(encoded, part...)
	}
	all := make([]*vectors, len(texts))
	for i, own := range texts {
		var data []byte
		for _, text := range own {
			data = append(data, encoded[positions[text]]...)
		}
		all[i] = parseVectors(data, x.dimensions)
		if all[i] != nil && !all[i].finite() {
			return nil, errNotFinite
		}
	}
	return all, nil
}

// firstCall gives as many of the texts as go into one call, and at least one.
func (x *index) firstCall(texts []string) []string {
	size := 0
	for i, text := range texts {
		if i == textsPerCall || size >= bytesPerCall || i*x.dimensions*floatBytes >= bytesPerCall {
			return texts[:i]
		}
		size += len(text)
	}
	return texts
}

func (x *index) embedQuery(ctx context.Context, text string) (*vectors, error) {
	encoded, err := x.ask(ctx, &pb.Embed{Texts: []string{text}, Queries: true})
	if err != nil {
		return nil, err
	}
	query := parseVectors(encoded[0], x.dimensions)
	if !query.finite() {
		return nil, errNotFinite
	}
	return query, nil
}

var errNotFinite = fault.New(fault.EmbeddingFailed, "the embedder gave a vector with NaN or infinity in it")

// absentEmbedder means that no worker answered, so the texts are not at fault.
type absentEmbedder struct{ cause *fault.Error }

func (a *absentEmbedder) Error() string { return a.cause.Error() }
func (a *absentEmbedder) Unwrap() error { return a.cause }

// ask calls the embedder once, and checks the size of its vectors. A failure has the code
// EmbeddingFailed, and not Unavailable, on which nodes and clients would try again without end.
func (x *index) ask(ctx context.Context, request *pb.Embed) ([][]byte, error) {
	encoded, err := x.hooks.Embed(ctx, x.namespace, x.settings, request)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case fault.Is(err, fault.Unavailable):
		return nil, &absentEmbedder{fault.New(fault.EmbeddingFailed, "%v", err)}
	case err != nil:
		return nil, fault.New(fault.EmbeddingFailed, "%v", err)
	}
	for _, vector := range encoded {
		if len(vector) == 0 || len(vector) != x.dimensions*floatBytes {
			return nil, fault.New(fault.EmbeddingFailed,
				"the embedder gave a vector of %d dimensions, and the store's index is set up for %d",
				len(vector)/floatBytes, x.dimensions)
		}
	}
	return encoded, nil
}
