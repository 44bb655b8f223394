package reduce

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/value"
)

// maxDigits is Python's own limit. Parsing longer integers takes quadratic time.
const maxDigits = 4300

type number struct {
	text    []byte
	integer bool
	// float is rounded.
	float float64
}

// exact is for integers.
func (n number) exact() *big.Int {
	exact, _ := new(big.Int).SetString(string(n.text), 10)
	return exact
}

func parseNumber(v *value.Value) (number, error) {
	if kind := jsontext.Kind(v.First()); kind != "a number" {
		return number{}, fmt.Errorf("takes a number, not %s", kind)
	}
	if v.Len() > maxDigits {
		return number{}, fmt.Errorf("takes at most %d digits", maxDigits)
	}
	n := number{text: v.Bytes(), integer: !bytes.ContainsAny(v.Bytes(), ".eE")}
	n.float, _ = strconv.ParseFloat(string(n.text), 64) // out of range gives an infinity
	if n.integer && n.float == 0 {
		n.float = 0 // an integer has no negative zero
	}
	return n, nil
}

func foldNumbers(
	old *value.Value, writes []Write, name string, combine func(a, b number) ([]byte, error),
) (*value.Value, error) {
	if old == nil {
		old = value.New([]byte("0"))
	}
	for _, w := range writes {
		current, err := parseNumber(old)
		if err != nil {
			return nil, rejected(w, "%s %v, which the channel holds; overwrite it", name, err)
		}
		written, err := parseNumber(w.Value)
		if err != nil {
			return nil, rejected(w, "%s %v", name, err)
		}
		text, err := combine(current, written)
		if err != nil {
			return nil, rejected(w, "%v", err)
		}
		old = value.New(text)
	}
	return old, nil
}

func add(a, b number) ([]byte, error) {
	if a.integer && b.integer {
		if max(math.Abs(a.float), math.Abs(b.float)) < 1<<53 { // so neither was rounded
			return strconv.AppendInt(nil, int64(a.float)+int64(b.float), 10), nil
		}
		return new(big.Int).Add(a.exact(), b.exact()).Append(nil, 10), nil
	}
	sum := a.float + b.float
	if math.IsInf(sum, 0) || math.IsNaN(sum) {
		return nil, errors.New("the sum is too large for a floating-point number")
	}
	text, err := jsontext.Marshal(sum)
	if !bytes.ContainsAny(text, ".e") {
		text = append(text, ".0"...) // a float stays a float, as in Python
	}
	return text, err
}

func larger(a, b number) ([]byte, error) {
	if b.unrounded().Cmp(a.unrounded()) > 0 {
		return b.text, nil
	}
	return a.text, nil
}

func (n number) unrounded() *big.Float {
	if n.integer {
		return new(big.Float).SetInt(n.exact())
	}
	return big.NewFloat(n.float)
}
