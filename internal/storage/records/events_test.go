package records

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func tokenEvents(random *rand.Rand, count int) []*recordpb.Event {
	metadata := strings.Repeat(`"key":"value",`, 40)
	at := time.Unix(1_800_000_000, 0)
	events := make([]*recordpb.Event, count)
	for i := range events {
		at = at.Add(time.Duration(random.IntN(2) * random.IntN(20_000_000)))
		text := strings.Repeat(string(rune('a'+random.IntN(3))), random.IntN(5))
		events[i] = &recordpb.Event{Event: &pb.Event{
			Id:   uint64(i + 1),
			Kind: pb.EventKind_EVENT_KIND_DATA,
			Time: timestamppb.New(at),
			Data: fmt.Appendf(nil, `[{"content":%q},{%s}]`, text, metadata),
		}}
	}
	return events
}

// change gives a field another value.
func change(message protoreflect.Message, field protoreflect.FieldDescriptor) {
	switch {
	case field.IsList():
		list := message.Mutable(field).List()
		list.Append(list.NewElement())
	case field.Kind() == protoreflect.MessageKind:
		message.Set(field, message.NewField(field))
	case field.Kind() == protoreflect.EnumKind:
		message.Set(field, protoreflect.ValueOfEnum(message.Get(field).Enum()+1))
	default:
		samples := map[protoreflect.Kind]any{
			protoreflect.BoolKind:   true,
			protoreflect.StringKind: "other",
			protoreflect.BytesKind:  []byte(`[{"content"`),
			protoreflect.Int64Kind:  int64(1000),
			protoreflect.Uint32Kind: uint32(1000),
			protoreflect.Uint64Kind: uint64(1000),
		}
		message.Set(field, protoreflect.ValueOf(samples[field.Kind()]))
	}
}

func TestFoldedEventsComeBackWhateverFieldDiffers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	fields := (&pb.Event{}).ProtoReflect().Descriptor().Fields()
	for round := range 20 * fields.Len() {
		events := tokenEvents(random, 1+random.IntN(12))
		field := fields.Get(round % fields.Len())
		change(events[random.IntN(len(events))].GetEvent().ProtoReflect(), field)
		want := proto.CloneOf(&recordpb.Events{Events: events})
		got, err := UnpackEvents(t.Context(), nil, &pb.Entry{Value: EncodeEvents(FoldEvents(events), nil)})
		if err != nil || !proto.Equal(&recordpb.Events{Events: got}, want) {
			t.Fatalf("with another %s, got %v, %v; want %v", field.Name(), got, err, want)
		}
		if !proto.Equal(&recordpb.Events{Events: events}, want) {
			t.Fatal("folding has changed the events")
		}
	}
}

func TestATokenIsStoredInAFewBytes(t *testing.T) {
	const tokens = 256
	record := EncodeEvents(FoldEvents(tokenEvents(rand.New(rand.NewPCG(2, 2)), tokens)), nil)
	if len(record) > 6*tokens {
		t.Errorf("%d tokens take %d bytes", tokens, len(record))
	}
}

func TestAReleaseThatKnowsNoRepeatsRefusesThem(t *testing.T) {
	events := tokenEvents(rand.New(rand.NewPCG(3, 3)), 2)
	for _, stored := range events {
		stored.Event.Data = []byte(`"short"`)
	}
	if format := EncodeEvents(FoldEvents(events), nil)[0]; format != packedFormat {
		t.Errorf("the record has format %d", format)
	}
}
