package cli

import (
	"fmt"
	"math"
	"os"

	"github.com/dustin/go-humanize"
)

// byteSize is a flag such as 4096 or 32MiB.
type byteSize int

func (b *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size > math.MaxInt {
		return fmt.Errorf("expected a size such as 32MiB, but got %q", text)
	}
	*b = byteSize(size)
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
