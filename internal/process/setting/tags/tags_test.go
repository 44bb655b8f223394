package tags

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/internal/process/setting"
)

type config struct {
	Address string
	Wait    time.Duration `name:"wait" default:"3s" min:"100ms"`
	Size    int           `name:"size" type:"size" default:"1MiB" min:"4 KiB" max:"2 MiB"`
	Count   int           `name:"count" min:"0"`
	Keep    uint32        `name:"keep" default:"7"`
}

var ofConfig = Struct[config]{Owner: "the test's"}

func TestOnlyZerosTakeTheirDefaults(t *testing.T) {
	given := config{Wait: 100 * time.Millisecond}
	problems := ofConfig.Apply(&given)
	want := config{Wait: 100 * time.Millisecond, Size: 1 << 20, Keep: 7}
	if len(problems) > 0 || given != want {
		t.Errorf("got %+v, with %v", given, problems)
	}
}

func TestEachFieldOutOfRangeIsNamed(t *testing.T) {
	err := errors.Join(ofConfig.Apply(&config{Wait: time.Millisecond, Size: 2<<20 + 1, Count: -1})...)
	got, _ := setting.WithFlags(err)
	want := "--wait must be at least 100ms\n--size must be from 4 KiB to 2 MiB\n--count must not be negative"
	if got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
	if !strings.HasPrefix(err.Error(), "the test's Wait must") {
		t.Errorf("for a Go program: %v", err)
	}
}

func TestATagThatCannotBeReadIsAnError(t *testing.T) {
	type mistyped struct {
		Wait time.Duration `default:"3"`
	}
	problems := Struct[mistyped]{}.Apply(&mistyped{})
	if len(problems) != 1 || !strings.HasPrefix(problems[0].Error(), "the default tag of Wait: ") {
		t.Errorf("got %v", problems)
	}
}
