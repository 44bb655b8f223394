package records

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A record is its format, a checksum of its body, and the body.
const (
	// plainFormat has the record's message as its body, and packedFormat has it in a recordpb.Packed.
	plainFormat  = 1
	packedFormat = 2
	// NewestFormat is the last that this release reads.
	NewestFormat = packedFormat
	headerSize   = 5
)

// Only bodies between these sizes are compressed. Smaller ones gain too little, and the upper limit keeps a page of
// records small once it is unpacked.
const (
	smallestCompressed = 512
	largestCompressed  = 512 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// These fail only for invalid options.
var (
	packer, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(largestCompressed))
	unpacker, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(largestCompressed))
)

// Encode turns a message into a record.
func Encode(message proto.Message) []byte { return seal(plainFormat, marshal(message)) }

// encodeGuarded is Encode for a message that a release which reads only format 1 would misread. It refuses this.
func encodeGuarded(message proto.Message) []byte {
	return seal(packedFormat, marshal(&recordpb.Packed{Body: marshal(message)[headerSize:]}))
}

// EncodePacked is Encode for a message that may repeat itself, or some stored values. Those must last as long as the
// record does. Read it with [Unpack].
func EncodePacked(message proto.Message, sources []*value.Value) []byte {
	plain := marshal(message)
	packed := quoting(plain[headerSize:], sources)
	if size := len(packed.GetBody()); size >= smallestCompressed && size <= largestCompressed {
		packed.Body = packer.EncodeAll(packed.GetBody(), nil)
		packed.Compressed = true
	}
	if !packed.GetCompressed() && len(packed.GetSources()) == 0 {
		return seal(plainFormat, plain)
	}
	return seal(packedFormat, marshal(packed))
}

// marshal leaves room for the header before the message.
func marshal(message proto.Message) []byte {
	record := make([]byte, headerSize, headerSize+proto.Size(message))
	record, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(record, message)
	if err != nil {
		// Only text that is not UTF-8 fails, and all text has come through protobuf or fault.Text.
		panic(err)
	}
	return record
}

// seal fills in a record's header.
func seal(format byte, record []byte) []byte {
	record[0] = format
	binary.BigEndian.PutUint32(record[1:], crc32.Checksum(record[headerSize:], castagnoli))
	return record
}

// Message is a pointer to a generated message.
type Message[M any] interface {
	*M
	proto.Message
}

// open checks a record, and gives its body uncompressed.
func open(entry *pb.Entry) (*recordpb.Packed, error) {
	record := entry.GetValue()
	intact := len(record) >= headerSize &&
		binary.BigEndian.Uint32(record[1:]) == crc32.Checksum(record[headerSize:], castagnoli)
	switch {
	case !intact:
		return nil, damaged(string(entry.GetKey()), "is damaged")
	case record[0] > NewestFormat:
		return nil, fault.New(fault.CorruptRecord,
			"record %q has format %d, and this release reads up to %d; upgrade Stepmesh",
			entry.GetKey(), record[0], NewestFormat)
	case record[0] != packedFormat:
		return &recordpb.Packed{Body: record[headerSize:]}, nil
	}
	packed := &recordpb.Packed{}
	err := proto.Unmarshal(record[headerSize:], packed)
	if err == nil && packed.GetCompressed() {
		packed.Body, err = unpacker.DecodeAll(packed.GetBody(), nil)
	}
	if err != nil {
		return nil, damaged(string(entry.GetKey()), "is damaged")
	}
	return packed, nil
}

// Decode reads a record that quotes no values. A nil entry gives nil.
func Decode[M any, P Message[M]](entry *pb.Entry) (P, error) {
	if entry == nil {
		return nil, nil
	}
	packed, err := open(entry)
	if err != nil {
		return nil, err
	}
	if len(packed.GetSources()) > 0 {
		return nil, damaged(string(entry.GetKey()), "is damaged")
	}
	return parse[M, P](entry, packed.GetBody())
}

func parse[M any, P Message[M]](entry *pb.Entry, body []byte) (P, error) {
	message := P(new(M))
	if err := proto.Unmarshal(body, message); err != nil {
		return nil, damaged(string(entry.GetKey()), "is damaged")
	}
	return message, nil
}

// First decodes the first entry of a read. It gives nil if there is none.
func First[M any, P Message[M]](entries []*pb.Entry, err error) (P, error) {
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	return Decode[M, P](entries[0])
}

// All decodes the entries of a read.
func All[M any, P Message[M]](entries []*pb.Entry, err error) ([]P, error) {
	if err != nil {
		return nil, err
	}
	messages := make([]P, len(entries))
	for i, entry := range entries {
		messages[i], err = Decode[M, P](entry)
		if err != nil {
			return nil, err
		}
	}
	return messages, nil
}

func damaged(key, how string) error {
	return fault.New(fault.CorruptRecord,
		"the stored record %.100q %s; restore it from a backup, or delete what it belongs to", key, how)
}
