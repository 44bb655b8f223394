package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

type report struct {
	Values     State `json:"values"`
	Interrupts []struct {
		ID    string `json:"id"`
		Value string `json:"value"`
	} `json:"interrupts"`
}

func TestAnOrderThatNobodyApprovesGoesToTheManager(t *testing.T) {
	reports := make(chan report, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var got report
		if err := json.NewDecoder(r.Body).Decode(&got); err != nil {
			t.Error(err)
		}
		reports <- got
	}))
	defer receiver.Close()
	mesh := stepmeshtest.Start(t, build())
	order := client.Request{
		Graph:   "checkout",
		Thread:  "t",
		Input:   Order{ID: "A-7", Cents: 250_00},
		Webhook: receiver.URL,
	}
	if _, err := mesh.Start(t.Context(), order); err != nil {
		t.Fatal(err)
	}

	mesh.Skip(t, 3*24*time.Hour)
	receipts, err := mesh.SendEvent(t.Context(), client.Event{Name: "payment", Key: "A-7", Data: Payment{250_00}})
	if len(receipts) != 1 {
		t.Fatalf("the payment reached %v: %v", receipts, err)
	}
	if got := (<-reports).Interrupts[0].Value; got != "Ship order A-7?" {
		t.Errorf("the first question is %q", got)
	}

	mesh.Skip(t, 49*time.Hour)
	escalated := (<-reports).Interrupts[0]
	if escalated.Value != "Manager: nobody has approved order A-7. Ship it?" {
		t.Errorf("the second question is %q", escalated.Value)
	}
	if _, err := mesh.Start(
		t.Context(),
		client.Request{Thread: "t", Answers: map[string]any{escalated.ID: true}},
	); err != nil {
		t.Fatal(err)
	}
	if got := (<-reports).Values.Outcome; got != "shipped" {
		t.Errorf("the outcome is %q", got)
	}
}
