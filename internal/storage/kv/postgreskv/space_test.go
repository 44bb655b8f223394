package postgreskv

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func fill(s kvtest.Sandbox, table string, entries int) {
	s.TB.Helper()
	var mutations []*pb.Mutation
	for i := range entries {
		mutations = append(mutations, kvtest.Insert(table, fmt.Sprintf("%06d", i), strings.Repeat("v", 100)))
	}
	s.Apply(nil, mutations...)
}

func TestDroppedTablesLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	s := open(t, server.URL)
	fill(s, "large", 10000)
	fill(s, "replaced", 300)
	s.Apply(kvtest.Guard("emptied", "f", "", "1"), kvtest.Put("staged", "k", "v"))

	s.Apply(kvtest.Guard("emptied", "f", "1", ""),
		kvtest.Drop("large"), kvtest.Put("large", "new", ""), kvtest.Replace("replaced", "staged"))
	awaitValue(t, server, `SELECT concat_ws(' ', (SELECT count(*) FROM stepmesh.entries),
		(SELECT count(*) FROM stepmesh.tables), (SELECT count(*) FROM stepmesh.dropped))`, "2 2 0")
	s.WantTable("large", "new=")
	s.WantTable("replaced", "k=v")
}

func TestARewrittenFenceNeedsNoVacuum(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t, "autovacuum=off", "synchronous_commit=off")
	s := open(t, server.URL)
	fence := func(i int) string { return strconv.Itoa(i) + strings.Repeat("f", 60) }
	s.Apply(kvtest.Guard("t", "f", "", fence(0)))
	fill(s, "t", 200)
	pages := func() int {
		count, _ := strconv.Atoi(admin(t, server, "SELECT pg_total_relation_size('stepmesh.entries') / 8192"))
		return count
	}
	before := pages()
	for i := range 3000 {
		s.Apply(kvtest.Guard("t", "f", fence(i), fence(i+1)))
	}
	// Kept, the old rows would take 45 pages, and their index entries 10.
	if after := pages(); before == 0 || after > before+5 {
		t.Errorf("the entries grew from %d pages to %d", before, after)
	}
}

// A session makes its plans once, here while the tables are empty and known to be.
func TestSmallOperationsOnALargeTableTouchFewRows(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t, "autovacuum=off")
	s := open(t, server.URL+"&pool_max_conns=1")
	s.WantTable("t")
	admin(t, server, "ANALYZE")
	work := func() {
		s.Apply(kvtest.Guard("t", "f", "", "1"), kvtest.Delete("t", "000100"), kvtest.Drop("u"))
		s.Apply(kvtest.Guard("t", "f", "1", ""), kvtest.Put("u", "k", ""))
		s.Must(s.Read("t", "", "", 5))
		s.Must(s.ReadBackward("t", "", "", 5))
	}
	work()
	fill(s, "t", 5000)
	work()
	// A session reports its counts when it ends.
	_ = s.Store.Close()
	awaitValue(t, server, "SELECT n_tup_ins > 5000 FROM pg_stat_user_tables WHERE relname = 'entries'", sqlTrue)
	touched := admin(t, server,
		"SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'entries'")
	if count, err := strconv.Atoi(touched); err != nil || count > 200 {
		t.Errorf("%s rows were read", touched)
	}
}

// Only root could give the server a small disk, so a trigger raises PostgreSQL's error for each new row.
func TestFullDisk(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	s := open(t, server.URL)
	first := kvtest.Guard("t", "f", "", "1")
	s.Apply(first, kvtest.Put("junk", "k", "v"), kvtest.Put("leases", "mine", "1"))
	admin(t, server, `
		CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
		CREATE TRIGGER no_room AFTER INSERT ON stepmesh.entries FOR EACH ROW EXECUTE FUNCTION no_room()`)

	outcomes := s.Store.Do(t.Context(),
		s.Commit(kvtest.Guard("leases", "mine", "1", "2")),
		s.Commit(kvtest.Guard("t", "f", "1", "2"), kvtest.Put("t", "more", "")),
		s.Commit(nil, kvtest.Drop("junk")),
		s.Commit(first, kvtest.Put("t", "repeated", "")))
	for i, outcome := range outcomes {
		full := outcome.GetError().GetCode() == fault.StoreFull
		if full != (i == 1) || !full && (outcome.GetError() != nil || outcome.GetRefused()) {
			t.Errorf("commit %d gave {%v}", i, outcome)
		}
	}
	s.WantTable("t", "f=1")
	s.WantTable("leases", "mine=2")
	s.WantTable("junk")

	admin(t, server, "DROP TRIGGER no_room ON stepmesh.entries")
	s.Apply(kvtest.Guard("t", "f", "1", "2"), kvtest.Put("t", "more", ""))
}
