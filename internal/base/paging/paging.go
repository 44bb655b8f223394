// Package paging turns a paged listing into a sequence.
package paging

import "iter"

// All yields the entries of each page, fetching the next only when it is needed. An error ends it.
func All[T any](fetch func(token string) (page []T, next string, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for token := ""; ; {
			page, next, err := fetch(token)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, entry := range page {
				if !yield(entry, nil) {
					return
				}
			}
			token = next
			if token == "" {
				return
			}
		}
	}
}
