package boltkv

import (
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
	"go.uber.org/goleak"

	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, path string, options Options) *Store {
	t.Helper()
	store, err := Open(path, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func tempFile(t *testing.T) string { return filepath.Join(t.TempDir(), "db") }

func TestContract(t *testing.T) { kvtest.Run(t, open(t, tempFile(t), Options{NoSync: true})) }

func TestCommitsSurviveReopening(t *testing.T) {
	path := tempFile(t)
	s := kvtest.NewSandbox(t, open(t, path, Options{}))
	s.Apply(kvtest.Guard("t", "f", "", "1"), kvtest.Insert("t", "a", "x"))
	if err := s.Store.Close(); err != nil {
		t.Fatal(err)
	}
	s.WantCode(fault.Unavailable, s.Commit(nil, kvtest.Drop("t")))
	s.Store = open(t, path, Options{})
	s.WantTable("t", "a=x", "f=1")
}

func TestLockedFileIsReported(t *testing.T) {
	path := tempFile(t)
	open(t, path, Options{})
	if _, err := Open(path, Options{}); err == nil || !strings.Contains(err.Error(), path+" is in use") {
		t.Fatalf("got %v", err)
	}
}

func TestOneCallIsOneTransactionAndLeavesNoEmptyBucket(t *testing.T) {
	store := open(t, tempFile(t), Options{NoSync: true})
	s := kvtest.NewSandbox(t, store)
	state := func() (transactions, buckets int) {
		if err := store.db.View(func(tx *bolt.Tx) error {
			transactions = tx.ID()
			return tx.ForEach(func([]byte, *bolt.Bucket) error {
				buckets++
				return nil
			})
		}); err != nil {
			t.Fatal(err)
		}
		return transactions, buckets
	}
	s.Apply(nil, kvtest.Put("t", "k", ""), kvtest.Put("u", "k", ""), kvtest.Put("v", "k", "1"))
	before, _ := state()
	store.Do(t.Context(), s.Commit(nil, kvtest.Delete("t", "k")), s.Commit(nil, kvtest.DeleteRange("u", "", "")),
		s.Commit(kvtest.Guard("v", "k", "1", "")))
	if after, buckets := state(); after != before+1 || buckets != 0 {
		t.Fatalf("%d transactions left %d buckets", after-before, buckets)
	}
}

func TestLargeValueIsNotRewrittenWithItsNeighbours(t *testing.T) {
	const size = 1 << 20
	store := open(t, tempFile(t), Options{NoSync: true})
	s := kvtest.NewSandbox(t, store)
	s.Apply(kvtest.Guard("t", "f", "", "1"), kvtest.Insert("t", "e", strings.Repeat("v", size)))
	before := store.db.Stats()
	s.Apply(kvtest.Guard("t", "f", "1", "2"))
	after := store.db.Stats()
	if written := after.TxStats.GetPageAlloc() - before.TxStats.GetPageAlloc(); written > size/4 {
		t.Fatalf("advancing a guard wrote %d bytes", written)
	}
}
