package postgreskv

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

func TestStorageFormat(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	s := open(t, server.URL)
	s.Namespace = "prod"
	op := s.Commit(nil, kvtest.Put("t.1", "a\x00", "v"), kvtest.Put("_leases", strings.Repeat("k", 1024)+"abc", ""))
	s.Must(op)
	got := admin(t, server, `
		SELECT string_agg(concat_ws(' ', name, length(head), substr(digest, 1, 4), tail, value), ', ' ORDER BY name)
		FROM stepmesh.entries JOIN stepmesh.tables ON id = table_id`)
	if want := `_:{7}:_leases 1024 \xba7816bf \x616263 \x, prod:{7}:t.1 2 \x \x \x76`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	plan := &plan{names: []string{"_:{7}:_leases", "prod:{7}:t.1"}}
	if got := fmt.Sprint(plan.locks()); got != "[555 684]" {
		t.Errorf("the tables have the locks %s", got)
	}

	admin(t, server, "UPDATE stepmesh.format SET version = 2")
	later := open(t, server.URL)
	later.WantCode(fault.Unavailable, op)
	kvtest.WantCheck(later, "postgres", levelFailed, "use a later release")
}

func TestAnEmptiedDatabaseIsSetUpAgain(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	s := open(t, server.URL)
	s.Apply(nil, kvtest.Put("t", "lost", ""))
	admin(t, server, "DROP SCHEMA stepmesh CASCADE")
	applyEventually(s, s.Commit(nil, kvtest.Put("t", "k", "")))
	s.WantTable("t", "k=")
}

func TestAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	admin(t, server, "CREATE USER mesh PASSWORD 'se/cret'")
	as := func(user, options string) kvtest.Sandbox {
		return open(t, "postgres://"+user+"@"+server.Address+"/postgres?sslmode=disable"+options)
	}
	wrong := as("mesh:hunter2", "")
	message := wrong.WantCode(fault.Unavailable, wrong.Read("t", "", "", 1))
	if !strings.Contains(message, "password authentication failed") || strings.Contains(message, "hunter2") {
		t.Errorf("got %q", message)
	}

	s := as("mesh:se%2Fcret", "")
	kvtest.WantCheck(s, "postgres", levelFailed, "cannot create the schema stepmesh")
	admin(t, server, "CREATE SCHEMA stepmesh AUTHORIZATION mesh")
	s.Apply(nil, kvtest.Put("t", "k", ""))
	kvtest.WantCheck(s, "postgres vacuum", levelOK, "autovacuum is on")

	file := filepath.Join(t.TempDir(), "pgpass")
	if err := os.WriteFile(file, []byte("*:*:*:mesh:se/cret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	kvtest.WantCheck(as("mesh", "&passfile="+file), "postgres", levelOK, "reachable")
}

func TestInspectFindsRiskySettings(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	s := open(t, server.URL)
	kvtest.WantCheck(s, "postgres version", levelOK, "PostgreSQL ")
	kvtest.WantCheck(s, "postgres durability", levelOK, "synchronous_commit is on")
	kvtest.WantCheck(
		open(t, server.URL+"&synchronous_commit=off"),
		"postgres durability",
		levelWarning,
		"a crash loses",
	)

	readOnly := open(t, server.URL+"&default_transaction_read_only=on")
	kvtest.WantCheck(readOnly, "postgres", levelFailed, "read-only")
	readOnly.WantCode(fault.Unavailable, readOnly.Commit(nil, kvtest.Put("t", "k", "")))
	readOnly.WantTable("t")

	risky := open(t, testenv.Postgres(t, "fsync=off", "autovacuum=off").URL)
	kvtest.WantCheck(risky, "postgres durability", levelWarning, "fsync is off")
	kvtest.WantCheck(risky, "postgres vacuum", levelWarning, "turn on autovacuum")
}

func TestBadURLsAreRefusedWithoutTheirPasswords(t *testing.T) {
	for url, want := range map[string]string{
		"":                                      "must start with postgres://",
		"host=127.0.0.1 password=hunter2":       "must start with postgres://",
		"redis://:hunter2@127.0.0.1":            "must start with postgres://",
		"postgres://me:1/hunter2@127.0.0.1/db":  "percent-encode",
		"postgres://me:1?hunter2@127.0.0.1/db":  "percent-encode",
		"postgres://me:1#hunter2@127.0.0.1/db":  "percent-encode",
		"postgres://me:hunter2%@127.0.0.1/db":   "percent-encode",
		"postgres://me:hunter2@127.0.0.1:port/": "malformed",

		"postgres://me:hunter2@127.0.0.1/db?sslmode=sometimes":                       "bad option",
		"postgres://me:hunter2@127.0.0.1/db?pool_max_conns=0":                        "bad option",
		"postgres://me:hunter2@127.0.0.1/db?sslmode=verify-full&sslrootcert=/absent": "/absent",
	} {
		_, err := Open(url)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want %q", url, err, want)
		}
	}
}
