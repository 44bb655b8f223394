package rpc

import (
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// maxFields bounds what a request becomes in memory, where a field of two bytes can take a hundred.
const maxFields = 500_000

// bounded is a request that the codec decodes only if it has few enough fields.
type bounded struct {
	request proto.Message
	tooMany bool
}

// ReadBounded has a server's read function fill in a request, unless that has too many fields.
func ReadBounded(read func(any) error, request proto.Message) error {
	target := &bounded{request: request}
	if err := read(target); err != nil {
		return err
	}
	if target.tooMany {
		return fault.New(fault.LimitExceeded, "the request has more than the limit of %d fields", maxFields)
	}
	return nil
}

func (b *bounded) unmarshal(data mem.BufferSlice) error {
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	wire := buffer.ReadOnlyData()
	b.tooMany = len(wire) > maxFields && fieldsLeft(wire, b.request.ProtoReflect().Descriptor(), maxFields, 0) < 0
	if b.tooMany {
		return nil
	}
	return proto.Unmarshal(wire, b.request)
}

// fieldsLeft counts down from left for each field of a message, and stops below zero. Faults are left to the decoder.
func fieldsLeft(wire []byte, message protoreflect.MessageDescriptor, left, depth int) int {
	for len(wire) > 0 && left >= 0 && depth < protowire.DefaultRecursionLimit {
		number, kind, size := protowire.ConsumeField(wire)
		if size < 0 {
			break
		}
		left--
		field := message.Fields().ByNumber(number)
		if field != nil && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(wire)
			content, _ := protowire.ConsumeBytes(wire[tagSize:])
			if field.Message() != nil {
				left = fieldsLeft(content, field.Message(), left, depth+1)
			} else if field.Kind() != protoreflect.BytesKind && field.Kind() != protoreflect.StringKind {
				left -= len(content) // a packed list, whose numbers may be a byte each
			}
		}
		wire = wire[size:]
	}
	return left
}
