// Package setting words an error about a setting for two readers: the author of a Go program, and
// the user of the command line.
package setting

import (
	"fmt"
	"slices"
	"strings"
)

// Name is what a Go program calls a setting, and its flag.
type Name struct{ InGo, Flag string }

func (n Name) String() string { return n.InGo }

type mistake struct {
	error
	withFlags string
}

func (m mistake) Unwrap() error { return m.error }

// Errorf is fmt.Errorf for arguments of which some are Names.
func Errorf(format string, args ...any) error {
	flags := slices.Clone(args)
	for i, arg := range args {
		if name, ok := arg.(Name); ok {
			flags[i] = name.Flag
		}
	}
	return mistake{fmt.Errorf(format, args...), fmt.Errorf(format, flags...).Error()}
}

// WithFlags returns the text of err with flags for its Names, and whether any of it is from Errorf.
func WithFlags(err error) (text string, found bool) {
	var causes []error
	switch err := err.(type) { //nolint:errorlint // this walks the tree itself, to find every mistake in it
	case mistake:
		return err.withFlags, true
	case interface{ Unwrap() error }:
		causes = []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		causes = err.Unwrap()
	case nil:
		return "", false
	}
	text = err.Error()
	for _, cause := range causes {
		if flagged, ok := WithFlags(cause); ok {
			text = strings.Replace(text, cause.Error(), flagged, 1)
			found = true
		}
	}
	return text, found
}
