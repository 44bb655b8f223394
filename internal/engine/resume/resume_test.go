package resume

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestOnlyAnObjectOfInterruptIDsHoldsAnswersByID(t *testing.T) {
	id := strings.Repeat("0a", 16)
	for value, wantByID := range map[string]bool{
		`{"` + id + `":1}`:                  true,
		`{"` + id + `":1,"other":2}`:        false,
		`{"` + strings.ToUpper(id) + `":1}`: false,
		`{"` + id + `0":1}`:                 false,
		`["` + id + `"]`:                    false,
		`{}`:                                false,
		`"yes"`:                             false,
	} {
		bare, byID := SplitValue([]byte(value))
		command := &pb.Command{Resume: bare}
		for _, answer := range byID {
			command.Answers = append(command.Answers, &pb.Answer{InterruptId: answer.Key, Value: answer.Value})
		}
		if IsByID(command) != wantByID || IsBare(command) == wantByID {
			t.Errorf("%s was read as %v", value, command)
		}
		if written := string(Value(command)); written != value {
			t.Errorf("%s was written back as %s", value, written)
		}
	}
}

func TestBind(t *testing.T) {
	number := &pb.Interrupt{Id: "a", Node: "count", AnswerSchema: []byte(`{"type":"number"}`)}
	anything := &pb.Interrupt{Id: "b"}
	both := []*pb.Interrupt{number, anything}
	bare := &pb.Command{Resume: []byte("1")}
	byID := func(value string, ids ...string) *pb.Command {
		command := &pb.Command{}
		for _, id := range ids {
			command.Answers = append(command.Answers, &pb.Answer{InterruptId: id, Value: []byte(value)})
		}
		return command
	}
	for name, c := range map[string]struct {
		command *pb.Command
		pending []*pb.Interrupt
		want    string
	}{
		"no answers":            {nil, both, "map[], spare []"},
		"bare, with none":       {bare, nil, "map[], spare [1]"},
		"bare, with one":        {bare, both[:1], "map[a:1], spare []"},
		"bare, with two":        {bare, both, "refused: 2 interrupts are pending"},
		"one of two":            {byID("2", "b"), both, "map[b:2], spare []"},
		"not pending":           {byID("2", "c"), both, `refused: interrupt "c" is not pending`},
		"twice":                 {byID("2", "b", "b"), both, `refused: interrupt "b" is not pending, or is answered`},
		"against its own shape": {byID("true", "a"), both, `refused: the answer does not fit what node "count"`},
	} {
		bound, spare, err := Bind(c.command, c.pending)
		got := fmt.Sprintf("%s, spare [%s]", bound, spare)
		if fault.Is(err, fault.InvalidResume) {
			got = "refused: " + fault.Of(err).GetMessage()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
