package httpapi

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

const (
	nextPageHeader = "X-Pagination-Next"
	defaultLimit   = 10
	// maxLimit is the most that one reply lists, and the most that the coordinator gives in a page.
	maxLimit = 1000
	// maxSorted bounds what is held in memory to be put in another order than the stored one.
	maxSorted = 100_000
)

// pageRequest picks a part of a list.
type pageRequest struct {
	Limit  uint32 `json:"limit"`
	Offset uint32 `json:"offset"`
}

func (p pageRequest) limit() int { return int(cmp.Or(p.Limit, defaultLimit)) }

func (p pageRequest) withDefaults() pageRequest { return pageRequest{uint32(p.limit()), p.Offset} }

// batch is how many entries to ask the coordinator for at a time.
func (p pageRequest) batch() uint32 { return uint32(min(p.limit()+int(p.Offset)+1, maxLimit)) }

// take reads no further than the page's end, and says in a header where the next page starts.
func take[T any](c *call, p pageRequest, all iter.Seq2[T, error]) ([]T, error) {
	return takeAfter(c, p, 0, all)
}

// takeAfter is take for a list whose first entries have been skipped already.
func takeAfter[T any](c *call, p pageRequest, skipped int, all iter.Seq2[T, error]) ([]T, error) {
	if p.limit() > maxLimit {
		return nil, invalid("limit must be at most %d; read on with offset", maxLimit)
	}
	page := []T{}
	position := skipped
	for entry, err := range all {
		if err != nil {
			return nil, err
		}
		if len(page) == p.limit() {
			c.w.Header().Set(nextPageHeader, strconv.Itoa(position))
			break
		}
		position++
		if position > int(p.Offset) {
			page = append(page, entry)
		}
	}
	return page, nil
}

func count[T any](all iter.Seq2[T, error]) (total int, _ error) {
	for _, err := range all {
		if err != nil {
			return 0, err
		}
		total++
	}
	return total, nil
}

// convert passes on what change makes of each entry, unless it says to skip it.
func convert[From, To any](
	all iter.Seq2[From, error], change func(From) (_ To, keep bool, _ error),
) iter.Seq2[To, error] {
	return func(yield func(To, error) bool) {
		for entry, err := range all {
			var changed To
			keep := false
			if err == nil {
				changed, keep, err = change(entry)
			}
			if !keep && err == nil {
				continue
			}
			if !yield(changed, err) {
				return
			}
		}
	}
}

func where[T any](all iter.Seq2[T, error], keep func(T) bool) iter.Seq2[T, error] {
	return convert(all, func(entry T) (T, bool, error) { return entry, keep(entry), nil })
}

func listed[T any](entries []T, err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err != nil {
			yield(*new(T), err)
			return
		}
		for _, entry := range entries {
			if !yield(entry, nil) {
				return
			}
		}
	}
}

// sortRequest orders a list. The default is newest first.
type sortRequest struct {
	SortBy    string `json:"sort_by"`
	SortOrder string `json:"sort_order" jsonschema:"enum=asc,enum=desc"`
}

func sorted[T any](s sortRequest, orders map[string]func(a, b T) int, all iter.Seq2[T, error]) iter.Seq2[T, error] {
	var entries []T
	badKey := oneOf("sort_by", s.SortBy, slices.Sorted(maps.Keys(orders))...)
	badOrder := oneOf("sort_order", s.SortOrder, "asc", "desc")
	if err := cmp.Or(badKey, badOrder); err != nil {
		return listed(entries, err)
	}
	for entry, err := range all {
		entries = append(entries, entry)
		if err == nil && len(entries) > maxSorted {
			err = fault.New(fault.LimitExceeded,
				"more than %d entries match, which is the most that can be sorted; narrow the search", maxSorted)
		}
		if err != nil {
			return listed(entries, err)
		}
	}
	slices.SortStableFunc(entries, orders[cmp.Or(s.SortBy, "created_at")])
	if s.SortOrder != "asc" {
		slices.Reverse(entries)
	}
	return listed(entries, nil)
}

// selection is a list whose entries show only some keys, or all if none is named.
type selection[T any] struct {
	entries []T
	keys    []string
}

func (s selection[T]) MarshalJSON() ([]byte, error) {
	items := make([][]byte, len(s.entries))
	keys := slices.Sorted(slices.Values(s.keys))
	for i, entry := range s.entries {
		items[i] = encodeKeys(entry, keys)
	}
	return jsontext.List(items), nil
}

// encodeKeys shows only some keys of an entry, which are sorted, or all if none is named.
func encodeKeys(entry any, keys []string) []byte {
	if len(keys) == 0 {
		return encode(entry)
	}
	return dict(encode(entry)).Keep(func(key string) bool {
		_, selected := slices.BinarySearch(keys, key)
		return selected
	})
}

func (selection[T]) JSONSchemaAlias() any { return []T{} }
