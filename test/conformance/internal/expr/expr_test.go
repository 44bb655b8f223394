package expr_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stepmesh/stepmesh/test/conformance/internal/canon"
	"github.com/stepmesh/stepmesh/test/conformance/internal/expr"
)

func TestEval(t *testing.T) {
	input, err := canon.Decode([]byte(`{"list":[1,2,3],"none":null}`))
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		`{"a":[{"$get":["list",-1]}],"$b":1}`:                                    `{"$b":1,"a":[3]}`,
		`[{"$get":["list",3]},{"$get":["list","x"]},{"$var":["unset",0]}]`:       `[null,null,null]`,
		`[{"$has":["none"]},{"$has":["other"]}]`:                                 `[true,false]`,
		`{"$if":[1,{"$mod":[1,0]},"else"]}`:                                      `"else"`,
		`{"$map":[{"$get":["list"]},{"$add":[{"$var":["item"]},null,1]}]}`:       `[2,3,4]`,
		`[{"$map":[null,1]},{"$concat":[null,[1],[[2]]]}]`:                       `[[],[1,[2]]]`,
		`[{"$len":["节点"]},{"$len":[null]},{"$len":[{"$get":[]}]}]`:               `[2,0,2]`,
		`[{"$add":[9223372036854775807,1]},{"$add":[1.5,1.5]},{"$mod":[7,4]}]`:   `[9223372036854775808,3.0,3]`,
		`[{"$lt":[9007199254740992,9007199254740993]},{"$lt":[null,0]}]`:         `[true,false]`,
		`[{"$eq":[{"a":1,"b":2.50},{"b":2.5,"a":1}]},{"$eq":[1,1.0]}]`:           `[true,false]`,
		`{"$contains":[{"$text":["a",{"z":"<\u2028\n\u0001"},1e-7]},"a{\"z\""]}`: `true`,
		`{"$text":[["<é\n\u0001"],1e-7,1e16]}`:                                   `"[\"<é\\n\\u0001\"]1e-071e+16"`,

		`{"$mod":[1,0]}`:  `$mod: needs integers, the second above 0`,
		`{"$len":[1]}`:    `$len: needs a list, not 1`,
		`{"$send":[1,2]}`: `$send: needs a node's name, not 1`,
		`{"$if":[true]}`:  `$if takes 3 arguments, not 1`,
		`{"$get":"list"}`: `$get takes a list of arguments, not "list"`,
	} {
		var e expr.Expr
		var v any
		err := json.Unmarshal([]byte(text), &e)
		if err == nil {
			v, err = e.Eval(expr.Env{"input": input})
		}
		got := canon.Text(v)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
}

func TestEvalObjectKeepsTheWrittenOrder(t *testing.T) {
	var e expr.Expr
	if err := json.Unmarshal([]byte(`{"z":1, "a":2, "m":3}`), &e); err != nil {
		t.Fatal(err)
	}
	if _, keys, err := e.EvalObject(nil); err != nil || fmt.Sprint(keys) != "[z a m]" {
		t.Errorf("got %v, %v", keys, err)
	}
}
