package yamlfile

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// Decode fills target, a pointer, by its `json` tags. Its error lists each unknown key and each
// value of the wrong type.
func (f *File) Decode(target any) error { return f.DecodeAt(nil, f.JSON, target) }

// DecodeAt is Decode for a part of the file that was first read as a json.RawMessage.
func (f *File) DecodeAt(path Path, text json.RawMessage, target any) error {
	d := &decoder{file: f}
	d.decode(path, text, reflect.ValueOf(target).Elem())
	return errors.Join(d.problems...)
}

type decoder struct {
	file     *File
	problems []error
}

// problem keeps only the first few, since finding a place takes a search.
func (d *decoder) problem(path Path, format string, args ...any) {
	const most = 20
	if len(d.problems) < most {
		d.problems = append(d.problems, d.file.Errorf(path, format, args...))
	}
}

func (d *decoder) decode(path Path, text []byte, target reflect.Value) {
	_, custom := target.Addr().Interface().(json.Unmarshaler)
	switch kind := target.Kind(); {
	case text[0] == 'n':
	case target.Type() == reflect.TypeFor[time.Time]():
		d.decodeTime(path, text, target)
		return
	case target.Type() == reflect.TypeFor[Word]() && !strings.ContainsRune(`"[{`, rune(text[0])):
		target.SetString(d.file.spelling(path, text))
		return
	case custom:
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.decode(path, text, target.Elem())
		return
	case kind == reflect.Struct && text[0] == '{':
		fields := fieldsOf(target)
		for _, m := range jsontext.Members(text) {
			if field, known := fields[m.Key]; known {
				d.decode(path.To(m.Key), m.Value, field)
			} else {
				keys := strings.Join(slices.Sorted(maps.Keys(fields)), ", ")
				d.problem(path.To(m.Key), "unknown key %.100q; the keys here are %s", m.Key, keys)
			}
		}
		return
	case kind == reflect.Map && text[0] == '{':
		target.Set(reflect.MakeMap(target.Type()))
		for _, m := range jsontext.Members(text) {
			member := reflect.New(target.Type().Elem()).Elem()
			d.decode(path.To(m.Key), m.Value, member)
			target.SetMapIndex(reflect.ValueOf(m.Key).Convert(target.Type().Key()), member)
		}
		return
	case kind == reflect.Slice && text[0] == '[':
		items := jsontext.Items(text)
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
		for i, item := range items {
			d.decode(path.To(i), item, target.Index(i))
		}
		return
	}
	err := json.Unmarshal(text, target.Addr().Interface())
	if misfit, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		d.problem(path, "expected %s, but got %s", describe(misfit.Type), jsontext.Kind(text[0]))
	} else if err != nil {
		d.problem(path, "%v", err)
	}
}

// decodeTime takes YAML's forms of a time. One without a zone is in UTC, and a date stands for its start.
func (d *decoder) decodeTime(path Path, text []byte, target reflect.Value) {
	written, _ := jsontext.Unquote(text)
	node := yaml.Node{Kind: yaml.ScalarNode, Tag: "!!timestamp", Value: written}
	if err := node.Decode(target.Addr().Interface()); err != nil || written == "" {
		d.problem(path, "expected a date such as 2027-03-31, or a time such as 2027-03-31T18:00:00Z")
	}
}

// Word is text that may be written without quotes, such as a port. It keeps its spelling, as in True or +49.
type Word string

func fieldsOf(target reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for _, field := range reflect.VisibleFields(target.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = target.FieldByIndex(field.Index)
		}
	}
	return fields
}

func describe(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return "text"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "a list"
	case zero.CanUint():
		return "a whole number from 0"
	case zero.CanInt():
		return "a whole number"
	case zero.CanFloat():
		return "a number"
	}
	return "an object"
}

// Duration is written as 30s or 1m30s.
type Duration time.Duration

// UnmarshalJSON refuses a bare number, whose unit would be a guess.
func (d *Duration) UnmarshalJSON(text []byte) error {
	written, _ := jsontext.Unquote(text)
	parsed, err := time.ParseDuration(written)
	if err != nil || parsed < 0 {
		return errors.New("expected a time with its unit, such as 30s or 500ms")
	}
	*d = Duration(parsed)
	return nil
}
