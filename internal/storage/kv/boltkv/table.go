package boltkv

import (
	"bytes"

	bolt "go.etcd.io/bbolt"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A table is a bucket. bbolt rewrites a whole leaf to change one entry, so a value of more than
// maxInlineValue bytes sits alone in a nested bucket, where its neighbours do not disturb it.
const maxInlineValue = 8 << 10

var nestedKey = []byte("v")

type table struct {
	tx   *bolt.Tx
	name []byte
	// bucket is nil while the table is empty.
	bucket *bolt.Bucket
}

func openTable(tx *bolt.Tx, op *pb.Operation, name string) *table {
	id := []byte(kv.TableID(op, name))
	return &table{tx: tx, name: id, bucket: tx.Bucket(id)}
}

// value resolves what a cursor returned for a key. It is valid until the transaction ends.
func (t *table) value(key, inline []byte) []byte {
	if inline == nil {
		if nested := t.bucket.Bucket(key); nested != nil {
			return nested.Get(nestedKey)
		}
	}
	return inline
}

// holds reports whether key has the value want. An empty want stands for an absent key.
func (t *table) holds(key, want []byte) bool {
	if t.bucket != nil {
		if found, inline := t.bucket.Cursor().Seek(key); bytes.Equal(found, key) {
			return len(want) > 0 && bytes.Equal(t.value(key, inline), want)
		}
	}
	return len(want) == 0
}

func (t *table) put(key, value []byte) (err error) {
	if t.bucket == nil {
		t.bucket, err = t.tx.CreateBucket(t.name)
		if err != nil {
			return err
		}
	}
	if err := t.remove(key); err != nil {
		return err
	}
	if len(value) <= maxInlineValue {
		return t.bucket.Put(key, value)
	}
	nested, err := t.bucket.CreateBucket(key)
	if err != nil {
		return err
	}
	return nested.Put(nestedKey, value)
}

// remove may leave the bucket empty.
func (t *table) remove(key []byte) error {
	switch {
	case t.bucket == nil:
		return nil
	case t.bucket.Bucket(key) != nil:
		return t.bucket.DeleteBucket(key)
	default:
		return t.bucket.Delete(key)
	}
}

// removeRange may leave the bucket empty.
func (t *table) removeRange(start, end []byte) error {
	// A change invalidates cursors, so the keys are collected first.
	var keys [][]byte
	t.scan(start, end, forward, func(key, _ []byte) bool {
		keys = append(keys, key)
		return true
	})
	for _, key := range keys {
		if err := t.remove(key); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) drop() error {
	if t.bucket == nil {
		return nil
	}
	t.bucket = nil
	return t.tx.DeleteBucket(t.name)
}

func (t *table) dropIfEmpty() error {
	if t.bucket != nil {
		if first, _ := t.bucket.Cursor().First(); first == nil {
			return t.drop()
		}
	}
	return nil
}

func (t *table) replaceWith(source *table) error {
	err := t.drop()
	source.scan(nil, nil, forward, func(key, value []byte) bool {
		if err == nil {
			err = t.put(key, value)
		}
		return err == nil
	})
	if err != nil {
		return err
	}
	return source.drop()
}

// forward is scan's argument for the order of the keys.
const forward = false

// scan visits the entries of a range until visit returns false.
func (t *table) scan(start, end []byte, reverse bool, visit func(key, value []byte) bool) {
	if t.bucket == nil {
		return
	}
	cursor := t.bucket.Cursor()
	var key, inline []byte
	step := cursor.Next
	if reverse {
		step = cursor.Prev
		if past, _ := cursor.Seek(end); len(end) == 0 || past == nil {
			key, inline = cursor.Last()
		} else {
			key, inline = cursor.Prev()
		}
	} else {
		key, inline = cursor.Seek(start)
	}
	for key != nil && kv.InRange(key, start, end) {
		more := visit(key, t.value(key, inline))
		if !more {
			return
		}
		key, inline = step()
	}
}
