package kvtest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Run checks a store against checkpoint.proto. The store may hold other data, and stays open.
func Run(t *testing.T, store kv.Store) {
	t.Helper()
	for _, c := range []struct {
		name string
		run  func(Sandbox)
	}{
		{"mutations apply in order", mutationsApplyInOrder},
		{"keys of any bytes sort as bytes", keysSortAsBytes},
		{"ranges and limits", rangesAndLimits},
		{"a count covers its whole range", countsCoverTheirRange},
		{"drop and replace", dropAndReplace},
		{"namespaces and partitions are separate", sandboxesAreSeparate},
		{"a guard is refused unless it holds", guardsRefuse},
		{"a repeat changes nothing", repeatsChangeNothing},
		{"the guard is set after the mutations", guardIsSetLast},
		{"one of several racing commits wins", racingCommits},
		{"a read never sees half a commit", readsAreSnapshots},
		{"a bad operation fails alone", badOperationsFailAlone},
		{"an ended context is unavailable", endedContext},
		{"outcomes are the caller's own", outcomesAreCopies},
		{"a very long commit", longCommit},
		{"a very large value", largeValue},
		{"a read stops at its size", readStopsAtSize},
		{"random operations match the model", matchesModel},
		{"inspect finds no failure", inspectPasses},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(NewSandbox(t, store)) })
	}
}

func mutationsApplyInOrder(s Sandbox) {
	s.Apply(nil)
	s.WantTable("t")
	s.Apply(nil, Put("t", "a", "1"), Insert("t", "b", "2"), Put("t", "a", "3"), Insert("t", "b", "2"),
		Put("t", "c", ""))
	s.WantTable("t", "a=3", "b=2", "c=")
	s.Apply(nil, Delete("t", "b"), Insert("t", "b", "4"), Insert("t", "d", "5"), Delete("t", "d"),
		Delete("t", "absent"))
	s.WantTable("t", "a=3", "b=4", "c=")
	s.Apply(nil, Insert("t", "bb", "6"), DeleteRange("t", "b", "c"), Insert("t", "ba", "7"), DeleteRange("t", "z", "a"))
	s.WantTable("t", "a=3", "ba=7", "c=")
	s.Apply(nil, DeleteRange("t", "", "b"), DeleteRange("t", "c", ""))
	s.WantTable("t", "ba=7")
}

func keysSortAsBytes(s Sandbox) {
	keys := []string{
		"\x00", "\x00\x00", "\x00\x01", "\x01", "\x01\x00", "\x01\x01", "\x01\x02", "\x02", "(", "+", "-", "10", "9",
		"[", "a", "a\x00", "a\x00\x00", "a\x00b", "a\x01", "ab", strings.Repeat("k", kv.MaxKeyBytes), "\xff",
		"\xff\xff",
	}
	const value = "\xff\x00\x01"
	var mutations []*pb.Mutation
	var entries []string
	for _, key := range keys {
		mutations = append(mutations, Put("t", key, value))
		entries = append(entries, key+"="+value)
	}
	slices.Reverse(mutations)
	s.Apply(nil, mutations...)
	for i, key := range keys {
		s.wantRead(s.Read("t", key, key+"\x00", 100), lastPage, entries[i])
		s.wantRead(s.Read("t", "", key, 100), lastPage)
		s.WantTable("t", entries[i:]...)
		s.Apply(Guard("t", key, value, ""))
	}
	s.WantTable("t")
}

func rangesAndLimits(s Sandbox) {
	s.Apply(nil, Put("t", "b", "1"), Put("t", "d", "2"), Put("t", "f", "3"))
	s.wantRead(s.Read("t", "b", "f", 9), lastPage, "b=1", "d=2")
	s.wantRead(s.ReadBackward("t", "b", "f", 9), lastPage, "d=2", "b=1")
	s.wantRead(s.ReadBackward("t", "c", "z", 3), lastPage, "f=3", "d=2")
	s.wantRead(s.Read("t", "", "", 2), morePages, "b=1", "d=2")
	s.wantRead(s.ReadBackward("t", "", "", 1), morePages, "f=3")
	s.wantRead(s.Read("t", "", "", 3), morePages, "b=1", "d=2", "f=3")
	for _, empty := range []struct{ start, end string }{{"d", "d"}, {"f", "b"}, {"", "b"}, {"g", ""}, {"c", "c\x00"}} {
		s.wantRead(s.Read("t", empty.start, empty.end, 9), lastPage)
		s.wantRead(s.ReadBackward("t", empty.start, empty.end, 9), lastPage)
	}
}

func countsCoverTheirRange(s Sandbox) {
	s.Apply(nil, Put("t", "a", "1"), Put("t", "b", ""), Put("t", "b\x00", "3"), Put("t", "c", "4"))
	for _, c := range []struct {
		op   *pb.Operation
		want uint64
	}{
		{s.Read("t", "", "", 1), 4},
		{s.Read("t", "b", "c", 1), 2},
		{s.ReadBackward("t", "b\x00", "", 1), 2},
		{s.Read("t", "c", "a", 1), 0},
		{s.Read("absent", "", "", 1), 0},
	} {
		plain := s.Must(c.op)
		counting := proto.CloneOf(c.op)
		counting.GetRead().Count = true
		got := s.Must(counting)
		// A backend that cannot count answers as it does any read.
		if !proto.Equal(got, kv.Counted(int(c.want))) && !proto.Equal(got, plain) {
			s.TB.Errorf("%v gave %v, want a count of %d", counting, got, c.want)
		}
	}
}

func dropAndReplace(s Sandbox) {
	s.Apply(nil, Put("t", "old", "1"), Put("u", "a", "2"))
	s.Apply(nil, Put("u", "b", "3"), Put("t", "lost", ""), Replace("t", "u"), Put("u", "c", "4"), Put("t", "d", "5"))
	s.WantTable("t", "a=2", "b=3", "d=5")
	s.WantTable("u", "c=4")
	s.Apply(nil, Replace("t", "absent"), Put("u", "lost", ""), Drop("u"), Put("u", "e", "6"), Drop("absent"))
	s.WantTable("t")
	s.WantTable("u", "e=6")
}

func sandboxesAreSeparate(s Sandbox) {
	neighbour := NewSandbox(s.TB, s.Store)
	shared := "_" + s.Namespace
	var commits, reads []*pb.Operation
	for p := range uint32(kv.Partitions) {
		commits = append(commits, s.In(p).Commit(Guard("t", "k", "", fmt.Sprint(p)), Put(shared, "k", fmt.Sprint(p))))
		reads = append(reads, s.In(p).Read("t", "", "", 9), neighbour.In(p).Read(shared, "", "", 9))
	}
	for p, outcome := range s.Store.Do(s.TB.Context(), commits...) {
		if outcome.GetError() != nil || outcome.GetRefused() {
			s.TB.Fatalf("partition %d: %v", p, outcome)
		}
	}
	for i, outcome := range s.Store.Do(s.TB.Context(), reads...) {
		if entries := outcome.GetEntries(); len(entries) != 1 || string(entries[0].GetValue()) != strconv.Itoa(i/2) {
			s.TB.Fatalf("read {%v} gave {%v}", reads[i], outcome)
		}
	}
	neighbour.WantTable("t")
	s.WantTable("T")
}

func guardsRefuse(s Sandbox) {
	damage := []*pb.Mutation{Put("t", "x", ""), Put("u", "x", "")}
	s.WantRefused(Guard("t", "f", "1", "2"), damage...)
	s.Apply(Guard("t", "f", "", "10"), Put("t", "empty", ""))
	for _, stale := range []string{"", "1", "100"} {
		s.WantRefused(Guard("t", "f", stale, "2"), damage...)
		s.WantRefused(Guard("t", "f", stale, ""), damage...)
	}
	// An empty value is not an absent key.
	s.WantRefused(Guard("t", "empty", "", "1"), damage...)
	s.WantTable("t", "empty=", "f=10")
	s.WantTable("u")

	s.Apply(Guard("t", "f", "10", "10"), Put("u", "a", ""))
	s.Apply(Guard("t", "absent", "", ""), Put("u", "b", ""))
	s.WantTable("t", "empty=", "f=10")
	s.WantTable("u", "a=", "b=")
}

func repeatsChangeNothing(s Sandbox) {
	for _, guard := range []*pb.Guard{Guard("t", "f", "", "1"), Guard("t", "f", "1", "2"), Guard("t", "f", "2", "")} {
		s.Apply(guard, Put("u", "k", "first"))
		s.WantTable("u", "k=first")
		s.Apply(nil, Put("u", "k", "later"))
		s.Apply(guard, Put("u", "k", "first"))
		s.WantTable("u", "k=later")
		if next := string(guard.GetNext()); next != "" {
			s.WantTable("t", "f="+next)
		}
	}
	s.WantTable("t")
	s.WantRefused(Guard("t", "f", "1", "2"))
}

func guardIsSetLast(s Sandbox) {
	s.Apply(Guard("t", "f", "", "1"), Put("t", "f", "other"))
	s.WantTable("t", "f=1")
	s.Apply(Guard("t", "f", "1", "2"), Put("t", "a", ""), Drop("t"))
	s.WantTable("t", "f=2")
	s.Apply(Guard("t", "f", "2", "3"), DeleteRange("t", "", ""))
	s.WantTable("t", "f=3")
	s.Apply(Guard("t", "f", "3", "4"), Replace("u", "t"))
	s.WantTable("t", "f=4")
	s.WantTable("u", "f=3")
	s.Apply(Guard("t", "f", "4", ""), Put("u", "g", ""), Replace("t", "u"))
	s.WantTable("t", "g=")
}

func racingCommits(s Sandbox) {
	const racers = 32
	errs := make([]error, racers)
	var group sync.WaitGroup
	for i := range racers {
		name := strconv.Itoa(i)
		group.Go(func() {
			errs[i] = s.Try(s.TB.Context(), s.Commit(Guard("t", "f", "", name), Put("t", "by-"+name, "")))
		})
	}
	group.Wait()
	winner := slices.Index(errs, nil)
	if winner < 0 || slices.Contains(errs[winner+1:], nil) {
		s.TB.Fatalf("want one winner, got %v", errs)
	}
	s.WantTable("t", fmt.Sprintf("by-%d=", winner), fmt.Sprintf("f=%d", winner))
}

func readsAreSnapshots(s Sandbox) {
	const keys, rounds = 100, 20
	written := make(chan error, 1)
	go func() {
		var err error
		for round := 0; round < rounds && err == nil; round++ {
			var mutations []*pb.Mutation
			for key := range keys {
				mutations = append(mutations, Put("t", strconv.Itoa(key), strconv.Itoa(round)))
			}
			err = s.Try(s.TB.Context(), s.Commit(nil, mutations...))
		}
		written <- err
	}()
	for last := false; !last; {
		last = len(written) > 0
		entries := s.Must(s.Read("t", "", "", kv.MaxReadLimit)).GetEntries()
		for _, e := range entries {
			if len(entries) != keys || !slices.Equal(e.GetValue(), entries[0].GetValue()) {
				s.TB.Fatalf("a read mixes commits: %v", entries)
			}
		}
	}
	if err := <-written; err != nil {
		s.TB.Fatal(err)
	}
}

func badOperationsFailAlone(s Sandbox) {
	named := func(namespace string) *pb.Operation {
		return Sandbox{Namespace: namespace}.Commit(nil, Put("t", "k", ""))
	}
	partly := func(m *pb.Mutation) *pb.Operation { return s.Commit(nil, Put("t", "partial", ""), m) }
	bad := []*pb.Operation{
		nil,
		{Namespace: s.Namespace},
		named(""), named("_"), named("Upper"), named("a:{1}"), named(strings.Repeat("a", 64)),
		s.In(kv.Partitions).Commit(nil),
		s.Commit(Guard("t", "", "", "1")), s.Commit(Guard("", "f", "", "1")),
		partly(nil), partly(&pb.Mutation{Kind: 99, Table: "t", Key: []byte("k")}),
		partly(Put("t", "", "")), partly(Delete("t", "")), partly(Put("t", strings.Repeat("k", kv.MaxKeyBytes+1), "")),
		partly(Drop("a:b")), partly(Drop("\xff")), partly(Drop(strings.Repeat("t", kv.MaxTableName+1))),
		partly(Replace("t", "")), partly(Replace("t", "t")),
		s.Read("", "", "", 1), s.Read("t", "", "", 0), s.Read("t", "", "", kv.MaxReadLimit+1),
	}
	outcomes := s.Store.Do(s.TB.Context(),
		append(bad, s.Commit(nil, Put("t", "good", "")), s.Read("u", "", "", 1))...)
	for i, outcome := range outcomes {
		got := outcome.GetError().GetCode()
		if i < len(bad) && got != fault.InvalidArgument || i >= len(bad) && outcome.GetError() != nil {
			s.TB.Errorf("operation %d gave {%v}", i, outcome)
		}
	}
	s.WantTable("t", "good=")
	if outcomes := s.Store.Do(s.TB.Context()); len(outcomes) != 0 {
		s.TB.Errorf("no operations gave %v", outcomes)
	}
}

func endedContext(s Sandbox) {
	ctx, cancel := context.WithCancel(s.TB.Context())
	cancel()
	for _, op := range []*pb.Operation{s.Commit(nil, Put("t", "k", "")), s.Read("t", "", "", 1)} {
		if err := s.Try(ctx, op); !fault.Is(err, fault.Unavailable) {
			s.TB.Errorf("got %v, want UNAVAILABLE", err)
		}
	}
	s.WantTable("t")
}

func outcomesAreCopies(s Sandbox) {
	s.Apply(nil, Put("t", "key", "value"))
	e := s.Must(s.Read("t", "", "", 1)).GetEntries()[0]
	e.Key = append(e.Key, "overflow"...)
	if string(e.GetValue()) != "value" {
		s.TB.Errorf("appending to a key made its value %q", e.GetValue())
	}
	clear(e.GetKey())
	clear(e.GetValue())
	s.WantTable("t", "key=value")
}

func longCommit(s Sandbox) {
	const count, tables = 25000, 20
	key := func(i int) string { return fmt.Sprintf("k%05d", i) }
	var mutations []*pb.Mutation
	var entries []string
	for i := range count {
		write := Insert
		if i >= count-2000 {
			write = Put
		}
		mutations = append(mutations, write("t", key(i), "v"))
		entries = append(entries, key(i)+"=v")
	}
	for i := range 2 * tables {
		mutations = append(mutations, Put(key(i%tables), "k", strconv.Itoa(i)))
	}
	s.Apply(Guard("t", "f", "", "1"), mutations...)
	for from := 0; from < count; from += kv.MaxReadLimit {
		to := min(from+kv.MaxReadLimit, count)
		s.wantRead(s.Read("t", key(from), "", kv.MaxReadLimit), to < count, entries[from:to]...)
	}
	for i := range tables {
		s.WantTable(key(i), "k="+strconv.Itoa(tables+i))
	}
	s.Apply(Guard("t", "f", "1", "2"), DeleteRange("t", key(1), key(count-1)))
	s.WantTable("t", "f=2", entries[0], entries[count-1])
}

func largeValue(s Sandbox) {
	value := strings.Repeat("0123456\x00", 32<<20/8)
	s.Apply(Guard("t", "f", "", "1"), Insert("t", "big", value))
	s.wantRead(s.Read("t", "", "", 100), morePages, "big="+value)
	s.Apply(Guard("t", "f", "1", "2"), Put("t", "big", "small"))
	s.WantTable("t", "big=small", "f=2")
}

func readStopsAtSize(s Sandbox) {
	value := strings.Repeat("v", kv.MaxReadBytes/5*2)
	s.Apply(nil, Put("t", "a", value), Put("t", "b", value), Put("t", "c", value), Put("t", "d", value))
	s.wantRead(s.Read("t", "", "", 4), morePages, "a="+value, "b="+value, "c="+value)
	s.wantRead(s.ReadBackward("t", "", "", kv.MaxReadLimit), morePages, "d="+value, "c="+value, "b="+value)
	s.Apply(nil, Drop("t"))
}

func inspectPasses(s Sandbox) {
	checks := s.Store.Inspect(s.TB.Context())
	if len(checks) == 0 {
		s.TB.Error("no checks")
	}
	for _, check := range checks {
		if check.GetLevel() == pb.CheckLevel_CHECK_LEVEL_FAILED || check.GetName() == "" || check.GetDetail() == "" {
			s.TB.Errorf("check {%v}", check)
		}
	}
}
