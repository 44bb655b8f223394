package tool_test

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/stepmesh/stepmesh/tool"
)

// The schema comes from the struct, and arguments are checked against it before the function runs.
func ExampleNew() {
	type Lookup struct {
		OrderID string `json:"order_id" jsonschema:"The order's id, such as A1."`
	}
	lookUp := tool.New("lookup_order", "Finds an order.", func(_ context.Context, in Lookup) (string, error) {
		return in.OrderID + " has shipped", nil
	})

	result, err := lookUp.Call(context.Background(), json.RawMessage(`{"order_id": "A1"}`))
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Text())

	result, err = lookUp.Call(context.Background(), json.RawMessage(`{"order_id": 1}`))
	fmt.Println(result.IsError, err)
	// Output:
	// A1 has shipped
	// true <nil>
}

// A mistake goes back to the model, which can try again. An error would fail the call.
func ExampleMistake() {
	type Refund struct {
		Cents int `json:"cents"`
	}
	refund := tool.New("refund", "Refunds an amount.", func(_ context.Context, in Refund) (tool.Result, error) {
		if in.Cents > 5000 {
			return tool.Mistake("A refund may be at most %d cents.", 5000), nil
		}
		return tool.Text("Refunded."), nil
	})

	result, err := refund.Call(context.Background(), json.RawMessage(`{"cents": 9000}`))
	if err != nil {
		panic(err)
	}
	fmt.Println(result.IsError, result.Text())
	// Output: true A refund may be at most 5000 cents.
}
