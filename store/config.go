package store

import (
	"context"
	"time"
)

// Config sets up a namespace's store. A worker declares it, and it holds while no worker is up.
type Config struct {
	// Index lets the store be searched by meaning. The default is none.
	Index *Index
	// DefaultTTL is the lifetime of an item that is put without one. The default is for ever.
	DefaultTTL time.Duration
	// RefreshOnRead makes a read start the lifetimes of the items that it returns again.
	RefreshOnRead bool
}

// Index says how items are embedded.
type Index struct {
	// Name stands for the embedding model, and is required. When it changes, or Dimensions or Fields
	// do, stored items are embedded again.
	Name string
	// Dimensions is the length of every vector. It is required.
	Dimensions int
	// Fields are the paths of the parts of a value to embed, such as "notes[*].text". The default is
	// the whole value.
	Fields []string
	// Embed is required. It is called concurrently.
	Embed EmbedFunc
	// EmbedQueries is for a model that embeds queries differently. The default is Embed.
	EmbedQueries EmbedFunc
}

// EmbedFunc returns one vector for each text.
type EmbedFunc func(ctx context.Context, texts []string) ([][]float32, error)
