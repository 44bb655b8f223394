package kvtest_test

import (
	"testing"

	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
)

func TestMemoryKeepsTheContract(t *testing.T) { kvtest.Run(t, kvtest.NewMemory()) }

func TestMemoryCatchesAnInsertThatChangesAValue(t *testing.T) {
	s := kvtest.NewSandbox(t, kvtest.NewMemory())
	s.Apply(nil, kvtest.Insert("t", "k", "1"))
	defer func() {
		if recover() == nil {
			t.Error("the insert was accepted")
		}
	}()
	s.Apply(nil, kvtest.Insert("t", "k", "2"))
}
