package nodeworker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/store"
)

const maxDimensions = 65_536

// storeSettings checks Config.Store, and gives what the worker declares for it. That is nil for the
// zero value.
func storeSettings(config store.Config) (*pb.StoreSettings, error) {
	if config == (store.Config{}) {
		return nil, nil
	}
	if config.DefaultTTL < 0 {
		return nil, errors.New("the worker's Store.DefaultTTL must not be negative")
	}
	settings := &pb.StoreSettings{}
	if config.DefaultTTL > 0 && config.DefaultTTL != store.Forever {
		settings.DefaultTtl = durationpb.New(config.DefaultTTL)
	}
	if config.RefreshOnRead {
		settings.RefreshOnRead = new(true)
	}
	index := config.Index
	switch {
	case index == nil:
		return settings, nil
	case index.Name == "":
		return nil, errors.New("the worker's Store.Index needs a Name, such as that of the embedding model")
	case index.Dimensions < 1 || index.Dimensions > maxDimensions:
		return nil, fmt.Errorf("the worker's Store.Index.Dimensions must be from 1 to %d", maxDimensions)
	case index.Embed == nil:
		return nil, errors.New("the worker's Store.Index needs Embed")
	}
	settings.Index = &pb.StoreIndex{Embedder: index.Name, Dimensions: uint32(index.Dimensions), Fields: index.Fields}
	return settings, nil
}

// embed answers the mesh's call for vectors.
func embed(ctx context.Context, index *store.Index, request *pb.Embed) (*pb.Vectors, error) {
	function := index.Embed
	if request.GetQueries() && index.EmbedQueries != nil {
		function = index.EmbedQueries
	}
	vectors, err := function(ctx, request.GetTexts())
	if err != nil {
		return nil, err
	}
	if len(vectors) != len(request.GetTexts()) {
		return nil, fmt.Errorf("the embedder gave %d vectors for %d texts", len(vectors), len(request.GetTexts()))
	}
	result := &pb.Vectors{}
	for _, vector := range vectors {
		encoded := make([]byte, 0, 4*len(vector))
		for _, value := range vector {
			encoded = binary.LittleEndian.AppendUint32(encoded, math.Float32bits(value))
		}
		result.Vectors = append(result.Vectors, encoded)
	}
	return result, nil
}
