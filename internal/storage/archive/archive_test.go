package archive

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func records(keys ...string) (entries []*pb.Entry) {
	for _, key := range keys {
		entries = append(entries, &pb.Entry{Key: []byte(key), Value: []byte("value of " + key)})
	}
	return entries
}

var sample = []*pb.ThreadPart{
	{ThreadId: "first", Records: records("a", "b"), Specs: []*pb.GraphSpec{{Name: "graph"}}},
	{Records: records("c")},
	{TotalRecords: 3},
	{ThreadId: "第二", Records: records("d"), TotalRecords: 1},
}

func write(t testing.TB, parts []*pb.ThreadPart) []byte {
	t.Helper()
	var file bytes.Buffer
	w := NewWriter(&file)
	for _, part := range parts {
		if err := w.Add(part); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func read(t testing.TB, file []byte) (ids []string, parts []*pb.ThreadPart, err error) {
	t.Helper()
	contents, err := Open(bytes.NewReader(file), int64(len(file)))
	for _, thread := range contents.Threads {
		ids = append(ids, thread.ID)
		for part, err := range thread.Parts() {
			if err != nil {
				t.Fatalf("Open accepted a part that cannot be read: %v", err)
			}
			parts = append(parts, part)
		}
	}
	return ids, parts, err
}

func sameParts(a, b []*pb.ThreadPart) bool {
	return slices.EqualFunc(a, b, func(a, b *pb.ThreadPart) bool { return proto.Equal(a, b) })
}

// reseal mends the checksum, so that what lies behind it is tested.
func reseal(file []byte) []byte {
	body := slices.Clone(file[:max(0, len(file)-sha256.Size)])
	sum := sha256.Sum256(body)
	return append(body, sum[:]...)
}

func TestRoundTrip(t *testing.T) {
	ids, parts, err := read(t, write(t, sample))
	if err != nil || !slices.Equal(ids, []string{"first", "第二"}) || !sameParts(parts, sample) {
		t.Errorf("got %q, %v and %v", ids, parts, err)
	}
	if ids, _, err := read(t, write(t, nil)); err != nil || len(ids) != 0 {
		t.Errorf("an archive of no threads gave %q and %v", ids, err)
	}
}

func TestVersionOneStaysReadable(t *testing.T) {
	file, err := hex.DecodeString("535445504d455348" + "00000001" + "0000000d" + "0a017412060a016b1201762001" +
		"535445504d455348" + "0000000000000001" + "0000000000000001" + strings.Repeat("00", sha256.Size))
	if err != nil {
		t.Fatal(err)
	}
	want := []*pb.ThreadPart{
		{ThreadId: "t", Records: []*pb.Entry{{Key: []byte("k"), Value: []byte("v")}}, TotalRecords: 1},
	}
	if _, parts, err := read(t, reseal(file)); err != nil || !sameParts(parts, want) {
		t.Errorf("got %v and %v", parts, err)
	}
}

func TestEveryCutAndFlipIsRefused(t *testing.T) {
	file := write(t, sample)
	for at := range file {
		if _, _, err := read(t, file[:at]); err == nil || at > 0 && !strings.Contains(err.Error(), "truncated") {
			t.Errorf("the first %d bytes gave %v", at, err)
		}
		flipped := slices.Clone(file)
		flipped[at] ^= 0x10
		if _, _, err := read(t, flipped); err == nil {
			t.Errorf("a flipped bit in byte %d was accepted", at)
		}
	}
	if _, _, err := read(t, slices.Concat(file, file)); err == nil {
		t.Error("two archives in one file were accepted")
	}
}

func TestSharedPartsComeFirstAndNeedVersion2(t *testing.T) {
	shared := &pb.SharedPart{Records: []*pb.SharedRecord{{Kind: pb.SharedKind_SHARED_KIND_ITEM}}}
	var file bytes.Buffer
	if err := NewWriter(&file).AddShared(shared); err == nil {
		t.Error("an archive of threads took a shared part")
	}
	w := NewSharedWriter(&file)
	err := errors.Join(w.AddShared(shared), w.AddShared(shared),
		w.Add(&pb.ThreadPart{ThreadId: "t", Records: []*pb.Entry{{}}, TotalRecords: 1}))
	if err := w.AddShared(shared); err == nil {
		t.Error("a shared part was taken after a thread")
	}
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	contents, err := Open(bytes.NewReader(file.Bytes()), int64(file.Len()))
	count := 0
	for part, err := range contents.Shared() {
		if err == nil && proto.Equal(part, shared) {
			count++
		}
	}
	if err != nil || count != 2 || len(contents.Threads) != 1 {
		t.Errorf("got %d shared parts and %d threads: %v", count, len(contents.Threads), err)
	}
	binary.BigEndian.PutUint32(file.Bytes()[len(magic):], threadsVersion)
	if _, _, err := read(t, reseal(file.Bytes())); err == nil {
		t.Error("version 1 was read with shared parts")
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	patched := func(at int, value uint32) []byte {
		file := write(t, sample)
		binary.BigEndian.PutUint32(file[(at+len(file))%len(file):], value)
		return reseal(file)
	}
	for want, file := range map[string][]byte{
		"not a Stepmesh archive": []byte(`{"threads":[]}`),
		"format version 3":       patched(len(magic), 3),
		"claims to have":         patched(headerSize, maxPart),
		"trailer counts":         patched(-sha256.Size-4, 99),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := read(t, file)
		runtime.ReadMemStats(&after)
		used := after.TotalAlloc - before.TotalAlloc
		if err == nil || !strings.Contains(err.Error(), want) || used > 1<<20 {
			t.Errorf("got %v after allocating %d bytes, want %q", err, used, want)
		}
	}
}

func TestWriterRefusesBrokenThreads(t *testing.T) {
	for want, parts := range map[string][]*pb.ThreadPart{
		"belongs to no thread":        sample[1:],
		`"first" lacks its last part`: sample[:2],
		"lacks its last part":         {sample[0], sample[3]},
		"has 2 of its 3 records":      {sample[0], sample[2]},
		"comes twice":                 {sample[3], sample[3]},
	} {
		w := NewWriter(io.Discard)
		var err error
		for _, part := range parts {
			err = cmp.Or(err, w.Add(part))
		}
		err = cmp.Or(err, w.Close())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(write(f, sample))
	f.Add(write(f, nil))
	f.Fuzz(func(t *testing.T, file []byte) {
		for _, file := range [][]byte{file, reseal(file)} {
			_, parts, err := read(t, file)
			if err != nil {
				continue
			}
			if _, again, err := read(t, write(t, parts)); err != nil || !sameParts(again, parts) {
				t.Errorf("an accepted archive does not survive being written again: %v", err)
			}
		}
	})
}
