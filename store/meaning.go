package store

import (
	"cmp"
	"context"
	"errors"
	"math"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	defaultMatches = 10
	maxPageSize    = 1000
)

// Query is a search by meaning.
type Query struct {
	// Text is what to search for. It is required.
	Text string
	// Filter may be nil.
	Filter Filter
	// Offset is how many of the best matches to skip. Limit is the most to return, and 0 means 10.
	Offset, Limit int
}

// Match is an item that a search by meaning has found.
type Match struct {
	Item
	// Score is the cosine similarity of the query and the nearest of the item's texts, from -1 to 1.
	Score float64
	// Scored is false for an item that has no embedded text. Those come last.
	Scored bool
}

// Nearest returns the items under a path that are nearest in meaning to a query, best first. It
// fails if the namespace has no [Index], or if no worker that has it is up.
func (s Store) Nearest(ctx context.Context, prefix []string, query Query) ([]Match, error) {
	if query.Text == "" {
		return nil, errors.New("a store.Query needs Text; use Search to list items")
	}
	if query.Limit < 0 || query.Offset < 0 || query.Offset > math.MaxInt32 {
		return nil, errors.New("a store.Query's Limit and Offset must not be negative, nor its Offset over 2^31 - 1")
	}
	var matches []Match
	token := ""
	for limit := cmp.Or(query.Limit, defaultMatches); len(matches) < limit; {
		page, err := s.search(ctx, query.Filter, &pb.ItemQuery{
			PathPrefix: prefix, Query: query.Text, Offset: uint32(query.Offset),
			Limit: uint32(min(limit-len(matches), maxPageSize)), PageToken: token,
		})
		if err != nil {
			return nil, err
		}
		for _, found := range page.GetItems() {
			matches = append(matches, Match{Item: itemOf(found), Score: found.GetScore(), Scored: found.Score != nil})
		}
		token = page.GetNextPageToken()
		if token == "" {
			break
		}
	}
	return matches, nil
}
