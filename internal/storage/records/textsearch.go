package records

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	maxSearchText = 4096
	// A search reads the first runsAtOnce runs of threadsAtOnce threads together.
	threadsAtOnce = 100
	runsAtOnce    = 20
)

// pair is a `key=value` word.
type pair struct {
	key, value string
	// json is the value in canonical form, if it is JSON.
	json []byte
}

var pairPattern = regexp.MustCompile(`([^\s=]+)=("(?:[^"\\]|\\.)*"|\S+)`)

func (p pair) isIn(metadata []byte) bool {
	found := jsontext.Find(jsontext.Members(metadata), p.key)
	if text, isText := jsontext.Unquote(found); isText && text == p.value {
		return true
	}
	return found != nil && bytes.Equal(jsontext.Canonical(found), p.json)
}

// textQuery is the text of a SearchThreadsRequest, taken apart.
type textQuery struct {
	// whole and words are in lower case. words leaves out the pairs.
	whole string
	words []string
	pairs []pair
}

func parseText(text string) textQuery {
	q := textQuery{whole: strings.ToLower(strings.TrimSpace(text))}
	q.words = strings.Fields(strings.ToLower(pairPattern.ReplaceAllString(text, " ")))
	for _, match := range pairPattern.FindAllStringSubmatch(text, -1) {
		p := pair{key: match[1], value: match[2]}
		if clean, err := jsontext.Clean([]byte(p.value)); err == nil {
			p.json = jsontext.Canonical(clean)
		}
		q.pairs = append(q.pairs, p)
	}
	return q
}

// lead is a thread that matches only if a record in a span of its table does.
type lead struct {
	thread *pb.Thread
	span   Span
	// lacking holds the pairs that one run's metadata must have.
	lacking []pair
}

// judge says whether a thread matches by its own record. If not, it may give a lead.
func (q textQuery) judge(thread *pb.Thread) (matches bool, _ *lead) {
	id := strings.ToLower(thread.GetId())
	if strings.Contains(id, q.whole) {
		return true, nil
	}
	if run, err := uuid.Parse(q.whole); err == nil {
		return false, &lead{thread: thread, span: Key(RunKey(run.String()))}
	}
	if checkpoint := ParseHex(q.whole); checkpoint != 0 && len(q.whole) == hexDigits {
		return false, &lead{thread: thread, span: Key(checkpointKey("", checkpoint))}
	}
	if slices.ContainsFunc(q.words, func(word string) bool { return !strings.Contains(id, word) }) {
		return false, nil
	}
	lacking := slices.DeleteFunc(slices.Clone(q.pairs), func(p pair) bool { return p.isIn(thread.GetMetadata()) })
	if len(lacking) == 0 {
		return true, nil
	}
	return false, &lead{thread: thread, span: Prefix(Runs), lacking: lacking}
}

// KeepMatches takes out of a page the threads that a person's text does not match. See SearchThreadsRequest.text.
func (db *DB) KeepMatches(ctx context.Context, namespace, text string, page *pb.SearchThreadsResponse) error {
	if len(text) > maxSearchText {
		return fault.New(fault.LimitExceeded, "a search's text is longer than the limit of %d bytes", maxSearchText)
	}
	q := parseText(text)
	search := textSearch{db: db, namespace: namespace, found: map[string]bool{}, runs: map[string]string{}}
	var leads []*lead
	for _, thread := range page.GetThreads() {
		matches, next := q.judge(thread)
		search.found[thread.GetId()] = matches
		if next != nil {
			leads = append(leads, next)
		}
	}
	for some := range slices.Chunk(leads, threadsAtOnce) {
		if err := search.follow(ctx, some); err != nil {
			return err
		}
	}
	page.Threads = slices.DeleteFunc(page.GetThreads(), func(t *pb.Thread) bool { return !search.found[t.GetId()] })
	page.MatchedRuns = search.runs
	return nil
}

// textSearch holds what has been found, by the ids of threads.
type textSearch struct {
	db        *DB
	namespace string
	found     map[string]bool
	runs      map[string]string
}

func (s *textSearch) follow(ctx context.Context, leads []*lead) error {
	reads := make([]Query, len(leads))
	for i, l := range leads {
		reads[i] = s.db.Thread(AddressOf(s.namespace, l.thread.GetId())).Query(l.span, runsAtOnce, Ascending)
	}
	outcomes, err := s.db.Read(ctx, reads...)
	if err != nil {
		return err
	}
	for i, outcome := range outcomes {
		entries := outcome.GetEntries()
		more := outcome.GetMore()
		read := reads[i]
		read.Limit = scanPage
		s.look(leads[i], entries)
		for more && !s.found[leads[i].thread.GetId()] {
			read = read.Past(entries)
			entries, more, err = s.db.Page(ctx, read)
			if err != nil {
				return err
			}
			s.look(leads[i], entries)
		}
	}
	return nil
}

// look notes a lead's thread as found if one of some entries of its span matches.
func (s *textSearch) look(l *lead, entries []*pb.Entry) {
	id := l.thread.GetId()
	for _, entry := range entries {
		if !strings.HasPrefix(string(entry.GetKey()), Runs) {
			s.found[id] = true
			return
		}
		run, _ := Decode[recordpb.Run](entry) // a damaged one has no metadata
		if !slices.ContainsFunc(l.lacking, func(p pair) bool { return !p.isIn(run.GetInfo().GetMetadata()) }) {
			s.found[id] = true
			s.runs[id] = run.GetInfo().GetId()
			return
		}
	}
}
