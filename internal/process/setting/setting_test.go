package setting

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestOnlyNamesBecomeFlags(t *testing.T) {
	size := Name{"MaxBytes", "--max-bytes"}
	missing := &fs.PathError{Op: "open", Path: "/home/MaxBytes", Err: fs.ErrNotExist}
	err := fmt.Errorf("starting: %w",
		errors.Join(Errorf("%s: %w", size, missing), errors.New("MaxBytes"), Errorf("%s is %d", size, 1)))
	want := "starting: MaxBytes: open /home/MaxBytes: file does not exist\nMaxBytes\nMaxBytes is 1"
	if err.Error() != want || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("for Go: %v", err)
	}
	got, found := WithFlags(err)
	if !found || got != "starting: --max-bytes: open /home/MaxBytes: file does not exist\nMaxBytes\n--max-bytes is 1" {
		t.Errorf("for the command line: %s, %t", got, found)
	}
	for _, other := range []error{nil, missing} {
		if _, found := WithFlags(other); found {
			t.Errorf("%v names a setting", other)
		}
	}
}
