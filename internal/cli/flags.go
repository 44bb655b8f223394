package cli

import (
	"fmt"
	"math"
	"os"
	"reflect"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
)

// decodeSize reads an int flag that has the tag type:"size", such as 4096 or 32MiB.
func decodeSize(ctx *kong.DecodeContext, target reflect.Value) error {
	var text string
	if err := ctx.Scan.PopValueInto("value", &text); err != nil {
		return err
	}
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt {
		return fmt.Errorf("expected a size such as 32MiB, but got %q", text)
	}
	target.SetInt(int64(size))
	return nil
}

// readableFile is a flag that names a file which can be opened.
type readableFile string

func (f *readableFile) UnmarshalText(path []byte) error {
	file, err := os.Open(string(path))
	if err != nil {
		return err
	}
	*f = readableFile(path)
	return file.Close()
}
