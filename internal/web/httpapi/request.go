package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

const largeBody = 64 << 10

func checkURL(r *http.Request) error {
	query, err := url.QueryUnescape(r.URL.RawQuery)
	if err != nil || !utf8.ValidString(r.URL.Path) || !utf8.ValidString(query) {
		return &refusal{http.StatusBadRequest, "the URL must be UTF-8 text, with valid escapes"}
	}
	return nil
}

// inURL is a request that has no body.
type inURL interface{ readURL(*call) }

func (*none) readURL(*call) {}

// read fills in a request, and checks it if it has a check. That comes before the project's auth, which
// may change it in ways that a client could not.
func (c *call) read(request any) error {
	if bodiless, ok := request.(inURL); ok {
		bodiless.readURL(c)
	} else if err := c.readBody(request); err != nil {
		return err
	}
	if partly, ok := request.(interface{ readQuery(*call) error }); ok {
		if err := partly.readQuery(c); err != nil {
			return err
		}
	}
	if creation, ok := request.(interface{ chooseID(*call) }); ok {
		creation.chooseID(c)
	}
	if checked, ok := request.(interface{ check() error }); ok {
		return checked.check()
	}
	return nil
}

// readBody takes an empty body for an empty object.
func (c *call) readBody(into any) error {
	// A large body takes its share of memory before it has come, which a stranger must not be able to do.
	if c.r.ContentLength > largeBody {
		if err := c.authenticate(); err != nil {
			return err
		}
	}
	text, err := readAll(c.r)
	if err != nil {
		return err
	}
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if len(text) == 0 {
		return nil
	}
	text, err = jsontext.Clean(text)
	if err != nil {
		return &refusal{http.StatusBadRequest, fault.BadJSON("the request's body", err).Error()}
	}
	return decode("", jsontext.MendSurrogates(text), into)
}

var kinds = map[reflect.Kind]string{
	reflect.String:  "a string",
	reflect.Bool:    "true or false",
	reflect.Slice:   "a list",
	reflect.Map:     "an object",
	reflect.Struct:  "an object",
	reflect.Float64: "a number",
	reflect.Int32:   "a whole number",
	reflect.Uint32:  "a whole number from 0 to 4294967295",
	reflect.Uint64:  "a whole number from 0",
}

// decode reads the part of a body that is at a path, and names a field that has the wrong type.
func decode(path string, text []byte, into any) error {
	if len(text) == 0 {
		return nil
	}
	if err := checkEntries(path, text, into); err != nil {
		return err
	}
	err := json.Unmarshal(text, into)
	if _, isStrict := into.(strictBody); isStrict && err == nil {
		return checkKeys(text, into)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// Go names an embedded struct among the keys.
		keys := strings.Split(path+"."+wrong.Field, ".")
		keys = slices.DeleteFunc(keys, func(key string) bool { return key == "" || key != strings.ToLower(key) })
		if len(keys) == 0 {
			return invalid("the request's body must be an object")
		}
		return invalid("%s must be %s", strings.Join(keys, "."), kinds[wrong.Type.Kind()])
	}
	return err
}

// strictBody is the body of a route that LangGraph's server lacks. No client sends it keys that we do not know, so such
// a key is a mistake.
type strictBody interface{ isStrict() }

func checkKeys(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return invalid("the request's body has an %.100s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// oneOf checks an option that may be left out.
func oneOf(name, value string, allowed ...string) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return invalid("%s must be one of %s, not %.60q", name, strings.Join(allowed, ", "), value)
}

func (c *call) query(name string) string { return c.r.URL.Query().Get(name) }

func (c *call) queryFlag(name string) (bool, error) {
	if c.query(name) == "" {
		return false, nil
	}
	flag, err := strconv.ParseBool(c.query(name))
	if err != nil {
		return false, invalid("%s must be true or false", name)
	}
	return flag, nil
}

// queryList reads repeated keys, or one JSON list.
func (c *call) queryList(name string) (list []string, err error) {
	if first := c.query(name); strings.HasPrefix(first, "[") {
		if err := json.Unmarshal([]byte(first), &list); err != nil {
			return nil, invalid("%s must be a list of strings", name)
		}
		return list, nil
	}
	return slices.DeleteFunc(c.r.URL.Query()[name], func(value string) bool { return value == "" }), nil
}

func (c *call) queryNumber(name string) (uint32, error) {
	number, err := strconv.ParseUint(cmp.Or(c.query(name), "0"), 10, 32)
	if err != nil {
		return 0, invalid("%s must be a whole number from 0", name)
	}
	return uint32(number), nil
}
