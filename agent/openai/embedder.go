package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
	"github.com/stepmesh/stepmesh/store"
)

// Embedder turns texts into vectors, for the store's search by meaning.
type Embedder struct{ *service }

// NewEmbedder checks the configuration of an embedding model. It makes no request.
func NewEmbedder(config Config) (*Embedder, error) {
	s, err := connect(config)
	if err != nil {
		return nil, err
	}
	return &Embedder{s}, nil
}

// Index is a store's index on this model, whose vectors have so many dimensions. It embeds the given
// fields of each value, or else all of it.
func (e *Embedder) Index(dimensions int, fields ...string) *store.Index {
	return &store.Index{Name: e.endpoint.Name(), Dimensions: dimensions, Fields: fields, Embed: e.Embed}
}

// mostTexts is how many go into one request. It is Gemini's limit, which is the lowest.
const mostTexts = 100

// Embed returns one vector for each text. It is a [store.EmbedFunc].
func (e *Embedder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, 0, len(texts))
	for batch := range slices.Chunk(texts, mostTexts) {
		more, err := e.embedBatch(ctx, batch)
		if err != nil {
			return nil, err
		}
		if len(more) != len(batch) {
			return nil, fmt.Errorf("%s: it gave %d vectors for %d texts", e.endpoint.Name(), len(more), len(batch))
		}
		vectors = append(vectors, more...)
	}
	return vectors, nil
}

type embedding struct {
	Index     int
	Embedding []float32
}

func (e *Embedder) embedBatch(ctx context.Context, texts []string) ([][]float32, error) {
	input := make([]string, len(texts))
	for i, text := range texts {
		input[i] = cmp.Or(text, " ") // OpenAI refuses an empty one
	}
	path := "embeddings"
	body := object{"model": e.endpoint.Profile.Name, "input": input}
	if e.rules == ollama {
		// Its compatible API would cut a long text in silence.
		path = "../api/embed"
		body["truncate"] = false
	}
	modelapi.Merge(body, e.endpoint.Params)
	ctx, call := e.endpoint.Begin(ctx)
	defer call.End()
	if err := e.post(ctx, call, path, body); err != nil {
		return nil, err
	}
	defer call.Response.Body.Close()
	const longestAnswer = 64 << 20
	text, err := io.ReadAll(io.LimitReader(call.Response.Body, longestAnswer))
	if err != nil {
		return nil, call.Failure(err, "")
	}
	var answer struct {
		Data []embedding
		// Embeddings is Ollama's form.
		Embeddings [][]float32
	}
	if err := json.Unmarshal(text, &answer); err != nil {
		return nil, fmt.Errorf("%s: its answer is no list of vectors; check the base URL: %w", e.endpoint.Name(), err)
	}
	if len(answer.Data)+len(answer.Embeddings) == 0 {
		return nil, call.Failure(nil, string(text))
	}
	slices.SortStableFunc(answer.Data, func(a, b embedding) int { return cmp.Compare(a.Index, b.Index) })
	for _, item := range answer.Data {
		answer.Embeddings = append(answer.Embeddings, item.Embedding)
	}
	return answer.Embeddings, nil
}
