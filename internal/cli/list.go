package cli

import (
	"iter"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

type limitFlag struct {
	Limit uint32 `default:"50" placeholder:"N" help:"The most to list, or 0 for all. Default ${default}."`
}

// noLimit makes a listing print every entry.
const noLimit = 0

// listing prints entries as a table, or as one JSON object a line.
type listing[T any] struct {
	// noun is plural.
	noun   string
	header []string
	row    func(T) []string
	// below, if set, prints more about an entry. Each entry then has a table of its own.
	below func(T)
}

func (l listing[T]) print(s *session, entries iter.Seq2[T, error], limit uint32) error {
	rows := [][]string{l.header}
	var count uint32
	more := false
	for entry, err := range entries {
		if err != nil {
			return err
		}
		more = limit != noLimit && count == limit
		if more || s.out.err != nil {
			break
		}
		count++
		switch {
		case s.JSON:
			s.out.json(entry)
		case l.below != nil:
			s.out.table([][]string{l.header, l.row(entry)})
			l.below(entry)
			s.out.line("")
		default:
			rows = append(rows, l.row(entry))
		}
	}
	if count == 0 {
		s.note("There are no %s.", l.noun)
	} else if !s.JSON && l.below == nil {
		s.out.table(rows)
	}
	if more {
		s.notes.line("There are more %s than these %d; --limit 0 lists all.", l.noun, limit)
	}
	return nil
}

// details prints labelled lines, leaving out those with nothing to say.
func (s *session) details(rows [][]string) {
	var shown [][]string
	for _, row := range rows {
		if row[1] != "" {
			shown = append(shown, row)
		}
	}
	s.out.table(shown)
}

func when(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Local().Format(time.DateTime)
}

// objectOrBlank hides an empty JSON object.
func objectOrBlank(text []byte) string {
	if string(text) == "{}" {
		return ""
	}
	return string(text)
}
