package cli

import (
	"testing"

	"github.com/tidwall/gjson"
)

func TestAnExampleAnswerIsOneOfTheChoices(t *testing.T) {
	const approval = `{"type":"object","properties":{"decisions":{"type":"array","prefixItems":[
		{"$ref":"#/$defs/decision","properties":{"type":{"enum":["approve","edit"]}}},
		{"$ref":"#/$defs/decision","properties":{"type":{"enum":["reject"]}}}]}}}`
	for schema, want := range map[string]string{
		approval: `{"decisions":[{"type":"approve"},{"type":"reject"}]}`,
		`{"type":"string","enum":["red","green"]}`:   `"red"`,
		`{"type":"integer","const":7}`:               `7`,
		`{"type":"array","items":{"type":"string"}}`: `[]`,
	} {
		if got := exampleOf(gjson.Parse(schema)); got != want {
			t.Errorf("the example for %s is %s, want %s", schema, got, want)
		}
	}
}
