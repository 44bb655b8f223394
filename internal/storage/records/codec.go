package records

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A record is its format, a checksum of its body, and the body.
const (
	// plainFormat has a message as its body, and packedFormat one that is compressed with Zstandard.
	plainFormat  = 1
	packedFormat = 2
	// newestFormat is the last that this release reads.
	newestFormat = packedFormat
	headerSize   = 5
)

// Only messages between these sizes are packed. Smaller ones gain too little, and the upper limit keeps a page of
// records small once it is unpacked.
const (
	smallestPacked = 512
	largestPacked  = 512 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// These fail only for invalid options.
var (
	packer, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(largestPacked))
	unpacker, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(largestPacked))
)

// Encode turns a message into a record.
func Encode(message proto.Message) []byte { return seal(plainFormat, marshal(message)) }

// EncodePacked is Encode for a message that repeats itself much.
func EncodePacked(message proto.Message) []byte {
	plain := marshal(message)
	body := plain[headerSize:]
	if len(body) < smallestPacked || len(body) > largestPacked {
		return seal(plainFormat, plain)
	}
	return seal(packedFormat, packer.EncodeAll(body, make([]byte, headerSize)))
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

// unmarshal reads an intact record.
func unmarshal(record []byte, into proto.Message) (err error) {
	body := record[headerSize:]
	if record[0] == packedFormat {
		body, err = unpacker.DecodeAll(body, nil)
		if err != nil {
			return err
		}
	}
	return proto.Unmarshal(body, into)
}

// Message is a pointer to a generated message.
type Message[M any] interface {
	*M
	proto.Message
}

// Decode reads a record. A nil entry gives nil.
func Decode[M any, P Message[M]](entry *pb.Entry) (P, error) {
	if entry == nil {
		return nil, nil
	}
	record := entry.GetValue()
	message := P(new(M))
	intact := len(record) >= headerSize &&
		binary.BigEndian.Uint32(record[1:]) == crc32.Checksum(record[headerSize:], castagnoli)
	if intact && record[0] > newestFormat {
		return nil, fault.New(fault.CorruptRecord,
			"record %q has format %d, and this release reads up to %d; upgrade Stepmesh",
			entry.GetKey(), record[0], newestFormat)
	}
	if !intact {
		return nil, damaged(string(entry.GetKey()), "is damaged")
	}
	if err := unmarshal(record, message); err != nil {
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
