package ledger

import (
	"errors"
	"testing"
)

func TestReadPairsOutcomesAndDropsATornLine(t *testing.T) {
	dir := t.TempDir()
	w, err := Create(dir)
	if err != nil {
		t.Fatal(err)
	}
	end, firstErr := w.Start(Execution{Task: "ends"})
	_, secondErr := w.Start(Execution{Task: "dies"})
	err = errors.Join(firstErr, secondErr, end(Asked), w.Received("thread", "ends"))
	_, tornErr := w.file.WriteString(`{"Serial":2,"Outc`)
	if err := errors.Join(err, tornErr, w.Close()); err != nil {
		t.Fatal(err)
	}
	got, err := Read(dir)
	if err != nil || len(got.Executions) != 2 || got.Executions[0].Outcome != Asked ||
		got.Executions[1].Outcome != "" ||
		len(got.Handouts) != 1 {
		t.Fatalf("got %+v, %v", got, err)
	}
}
