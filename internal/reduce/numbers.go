package reduce

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/stepmesh/stepmesh/internal/jsontext"
	"github.com/stepmesh/stepmesh/internal/value"
)

// maxDigits is Python's own limit. Parsing longer integers takes quadratic time.
const maxDigits = 4300

// number is an integer if exact is set.
type number struct {
	text  []byte
	exact *big.Int
	float float64
}

func parseNumber(v *value.Value) (number, error) {
	if kind := jsontext.Kind(v.First()); kind != "a number" {
		return number{}, fmt.Errorf("takes a number, not %s", kind)
	}
	if v.Len() > maxDigits {
		return number{}, fmt.Errorf("takes at most %d digits", maxDigits)
	}
	n := number{text: v.Bytes()}
	if small, err := strconv.ParseInt(string(n.text), 10, 64); err == nil {
		n.exact, n.float = big.NewInt(small), float64(small)
		return n, nil
	}
	n.float, _ = strconv.ParseFloat(string(n.text), 64) // out of range gives an infinity
	if !bytes.ContainsAny(n.text, ".eE") {
		n.exact, _ = new(big.Int).SetString(string(n.text), 10)
	}
	return n, nil
}

func foldNumbers(old *value.Value, writes []Write, name string, combine func(a, b number) ([]byte, error)) (*value.Value, error) {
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
	if a.exact != nil && b.exact != nil {
		return a.exact.Add(a.exact, b.exact).Append(nil, 10), nil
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
	if n.exact != nil {
		return new(big.Float).SetInt(n.exact)
	}
	return big.NewFloat(n.float)
}
