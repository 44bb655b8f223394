package conversation

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// Arguments cleans the arguments of a call. It refuses a repeated key, since parsers differ on
// which value counts: a rule, a person or a schema could see one, and the tool another.
func Arguments(text []byte) (json.RawMessage, error) {
	clean, err := jsontext.Clean(text)
	if err != nil {
		return nil, err
	}
	if clean[0] != '{' {
		return nil, fmt.Errorf("they must be an object, not %s", jsontext.Kind(clean[0]))
	}
	decoder := json.NewDecoder(bytes.NewReader(clean))
	decoder.UseNumber()
	if err := checkKeys(decoder); err != nil {
		return nil, err
	}
	return clean, nil
}

// checkKeys reads one value.
func checkKeys(decoder *json.Decoder) error {
	opening, err := decoder.Token()
	if _, nested := opening.(json.Delim); !nested {
		return err
	}
	seen := map[json.Token]bool{}
	for decoder.More() {
		if opening == json.Delim('{') {
			key, _ := decoder.Token() // the text is valid
			if seen[key] {
				return fmt.Errorf("the key %.100q is given twice", key)
			}
			seen[key] = true
		}
		if err := checkKeys(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
