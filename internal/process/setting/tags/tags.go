// Package tags takes the defaults and ranges of settings from the tags of a struct's fields.
package tags

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/stepmesh/stepmesh/internal/process/setting"
)

// Struct reads the settings of a struct T from the tags of its fields. The command line reads the
// same tags to make its flags.
//
//	name     the flag, without its dashes
//	default  what a numeric field takes in place of zero
//	min      the least that it may be
//	max      the most that it may be, which needs a min
//	type     "size" for a number of bytes, whose other tags are then written like 32MiB
type Struct[T any] struct {
	// Owner comes before a field's name in errors, as in "the coordinator's".
	Owner string
}

// Name returns the names of a field.
func (s Struct[T]) Name(fieldName string) setting.Name {
	field, _ := reflect.TypeFor[T]().FieldByName(fieldName)
	return setting.Name{InGo: s.Owner + " " + fieldName, Flag: "--" + field.Tag.Get("name")}
}

// Apply fills in the defaults, and returns an error for each field that is out of its range.
func (s Struct[T]) Apply(config *T) []error {
	var problems []error
	for field, value := range reflect.ValueOf(config).Elem().Fields() {
		if err := s.applyTo(field, value); err != nil {
			problems = append(problems, err)
		}
	}
	return problems
}

func (s Struct[T]) applyTo(field reflect.StructField, value reflect.Value) error {
	if !value.CanInt() && !value.CanUint() {
		return nil
	}
	numbers := map[string]int64{"default": 0, "min": math.MinInt64, "max": math.MaxInt64}
	for key := range numbers {
		text, given := field.Tag.Lookup(key)
		if !given {
			continue
		}
		number, err := parseNumber(field, text)
		if err != nil {
			return fmt.Errorf("the %s tag of %s: %w", key, field.Name, err)
		}
		numbers[key] = number
	}
	if value.IsZero() {
		value.Set(reflect.ValueOf(numbers["default"]).Convert(field.Type))
	}
	number := value.Convert(reflect.TypeFor[int64]()).Int()
	if number < numbers["min"] || number > numbers["max"] {
		return setting.Errorf("%s must %s", s.Name(field.Name), describeRange(field.Tag))
	}
	return nil
}

func parseNumber(field reflect.StructField, text string) (int64, error) {
	switch {
	case field.Type == reflect.TypeFor[time.Duration]():
		duration, err := time.ParseDuration(text)
		return int64(duration), err
	case field.Tag.Get("type") == "size":
		size, err := humanize.ParseBytes(text)
		return int64(size), err
	}
	return strconv.ParseInt(text, 10, 64)
}

func describeRange(tag reflect.StructTag) string {
	switch {
	case tag.Get("max") != "":
		return "be from " + tag.Get("min") + " to " + tag.Get("max")
	case tag.Get("min") == "0":
		return "not be negative"
	}
	return "be at least " + tag.Get("min")
}
