package rpc

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// fillDepth reaches every field of a batch's messages. Some hold their own kind, and would otherwise grow without end.
const fillDepth = 8

// fill sets a random choice of a message's fields, down to a depth.
func fill(random *rand.Rand, m protoreflect.Message, depth int) protoreflect.Value {
	if depth == 0 {
		return protoreflect.ValueOfMessage(m)
	}
	value := func(field protoreflect.FieldDescriptor, blank protoreflect.Value) protoreflect.Value {
		number := random.Uint64() >> random.IntN(65)
		text := strings.Repeat("é", random.IntN(3)*random.IntN(300))
		switch blank.Interface().(type) {
		case protoreflect.Message:
			return fill(random, blank.Message(), depth-1)
		case protoreflect.EnumNumber:
			return protoreflect.ValueOfEnum(protoreflect.EnumNumber(number % 9))
		}
		return protoreflect.ValueOf(map[protoreflect.Kind]any{
			protoreflect.BoolKind:    number%2 == 0,
			protoreflect.StringKind:  text,
			protoreflect.BytesKind:   []byte(text),
			protoreflect.DoubleKind:  float64(number),
			protoreflect.Int32Kind:   int32(number),
			protoreflect.Uint32Kind:  uint32(number),
			protoreflect.Int64Kind:   int64(number),
			protoreflect.Sint64Kind:  int64(number),
			protoreflect.Uint64Kind:  number,
			protoreflect.Fixed64Kind: number,
		}[field.Kind()])
	}
	for i := range m.Descriptor().Fields().Len() {
		switch field := m.Descriptor().Fields().Get(i); {
		case random.IntN(2) == 0:
		case field.IsMap():
			entries := m.Mutable(field).Map()
			entries.Set(protoreflect.ValueOfString("key").MapKey(), value(field.MapValue(), entries.NewValue()))
		case field.IsList():
			for list := m.Mutable(field).List(); random.IntN(3) > 0; {
				list.Append(value(field, list.NewElement()))
			}
		default:
			m.Set(field, value(field, m.NewField(field)))
		}
	}
	return protoreflect.ValueOfMessage(m)
}

func TestTheCodecAgreesWithTheStandardOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	fast := newCodec()
	for _, kind := range []proto.Message{
		&pb.WorkRequest{}, &pb.WorkResponse{}, &pb.ServeResponse{}, &pb.ExchangeRequest{}, &pb.ExchangeResponse{},
		&pb.Ticket{},
	} {
		for range 300 {
			sent := fill(random, kind.ProtoReflect().New(), fillDepth).Message().Interface()
			data, err := fast.Marshal(sent)
			if err != nil {
				t.Fatal(err)
			}
			byFast := kind.ProtoReflect().New().Interface()
			byStandard := kind.ProtoReflect().New().Interface()
			if err := proto.Unmarshal(data.Materialize(), byStandard); err != nil || !proto.Equal(sent, byStandard) {
				t.Fatalf("%v came as %v, %v", sent, byStandard, err)
			}
			err = fast.Unmarshal(data, byFast)
			// The buffers are used again, so the message must not point into them.
			data.Free()
			if err != nil || !proto.Equal(sent, byFast) {
				t.Fatalf("%v came as %v, %v", sent, byFast, err)
			}
		}
	}
}

func TestAWorkersTextMustBeUTF8(t *testing.T) {
	data, err := newCodec().Marshal(&pb.WorkRequest{
		Messages: []*pb.WorkerMessage{{Kind: &pb.WorkerMessage_Hello{Hello: &pb.Hello{WorkerId: "\xff"}}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	if newCodec().Unmarshal(data, &pb.WorkRequest{}) == nil {
		t.Error("it was taken")
	}
}

func TestAOneofMayHoldNil(t *testing.T) {
	data, err := newCodec().Marshal(&pb.WorkResponse{
		Messages: []*pb.CoordinatorMessage{{Handle: 7, Kind: &pb.CoordinatorMessage_Attached{}}},
	})
	var got pb.WorkResponse
	err = errors.Join(err, proto.Unmarshal(data.Materialize(), &got))
	if err != nil || got.GetMessages()[0].GetAttached() == nil {
		t.Errorf("got %v, %v", &got, err)
	}
}
