package langchain

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestASeriesShowsWhatEachStateAloneDoes(t *testing.T) {
	samples := []string{
		`{"role":"user","content":"a],"}`, `{"$t":"message","type":"ai","content":"b"}`, `1`, `12`, `"c"`, `[]`,
		`{"role":"user","content":"\ud800"}`,
	}
	random := rand.New(rand.NewPCG(1, 1))
	for _, isTagged := range []bool{false, true} {
		dialect := DialectOf(&pb.GraphSpec{
			TaggedValues: isTagged,
			Channels:     []*pb.ChannelSpec{{Name: "messages", Reducer: pb.Reducer_REDUCER_MESSAGES}},
		})
		var series Series
		var messages []string
		for range 2000 {
			if random.IntN(4) == 0 {
				messages = messages[:random.IntN(len(messages)+1)]
			}
			for range random.IntN(3) {
				messages = append(messages, samples[random.IntN(len(samples))])
			}
			state := fmt.Appendf(nil, `{"messages":[%s],"tags":{"$t":"set","v":[1]}}`, strings.Join(messages, ","))
			want := dialect.State(state)
			if got := series.State(dialect, state); !bytes.Equal(got, want) {
				t.Fatalf("%s is shown as %s, want %s", state, got, want)
			}
		}
	}
}
