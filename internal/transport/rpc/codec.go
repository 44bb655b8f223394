package rpc

import (
	"google.golang.org/grpc/encoding"
	standard "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Generated is a message that has vtprotobuf's code, which buf.gen.yaml lists.
type Generated interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

// codec writes the same bytes as the standard one, without reflection where it can.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(standard.Name)} }

// Tracked is sent as its message is. Sent is called once gRPC is done with the bytes, but perhaps not if the connection
// breaks.
type Tracked struct {
	Message proto.Message
	Sent    func()
}

// sentSignal stands in for the pool to which gRPC gives a buffer back.
type sentSignal struct {
	mem.NopBufferPool
	sent func()
}

func (s sentSignal) Put(*[]byte) { s.sent() }

func (t Tracked) marshal() (mem.BufferSlice, error) {
	wire, err := proto.Marshal(t.Message)
	if err != nil || mem.IsBelowBufferPoolingThreshold(cap(wire)) {
		t.Sent() // gRPC gives no small buffer back
		return mem.BufferSlice{mem.SliceBuffer(wire)}, err
	}
	return mem.BufferSlice{mem.NewBuffer(&wire, sentSignal{sent: t.Sent})}, nil
}

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if tracked, ok := v.(Tracked); ok {
		return tracked.marshal()
	}
	message, ok := v.(Generated)
	if !ok {
		return c.CodecV2.Marshal(v)
	}
	size := message.SizeVT()
	pool := mem.DefaultBufferPool()
	if mem.IsBelowBufferPoolingThreshold(size) {
		pool = mem.NopBufferPool{}
	}
	buffer := pool.Get(size)
	if written, err := message.MarshalToSizedBufferVT(*buffer); err != nil || written != size {
		return c.CodecV2.Marshal(v) // it sizes a oneof that holds nil wrongly
	}
	return mem.BufferSlice{mem.NewBuffer(buffer, pool)}, nil
}

// Unmarshal leaves what workers and clients send to the standard code, which alone checks that
// text is UTF-8.
func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	switch target := v.(type) {
	case *bounded:
		return target.unmarshal(data)
	case *pb.WorkResponse, *pb.ExchangeRequest, *pb.ExchangeResponse:
		buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
		defer buffer.Free()
		return v.(Generated).UnmarshalVT(buffer.ReadOnlyData())
	}
	return c.CodecV2.Unmarshal(data, v)
}
