package records

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// DefaultNamespace stands in for an empty one, and for any in a table that spans namespaces.
const DefaultNamespace = "default"

var namespacePattern = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)

// Namespace checks a namespace, which is the one piece of users' text that keys hold as it is.
func Namespace(name string) (string, error) {
	if name == "" || name == DefaultNamespace {
		return DefaultNamespace, nil
	}
	if !namespacePattern.MatchString(name) {
		return "", fault.New(fault.InvalidArgument,
			"namespace %.80q must be up to 63 lower-case letters, digits and hyphens", name)
	}
	return name, nil
}

// hashBytes is how much of a hash stands for users' text in a key.
const hashBytes = 16

func hashOf(text string) string {
	hash := sha256.Sum256([]byte(text))
	return hex.EncodeToString(hash[:hashBytes])
}

// Address finds a thread.
type Address struct {
	Namespace string
	// Key is a hash of the thread's id.
	Key string
}

// AddressOf returns the address of a thread.
func AddressOf(namespace, threadID string) Address { return Address{namespace, hashOf(threadID)} }

// Valid reports whether a key from outside could be a thread's.
func (a Address) Valid() bool {
	return len(a.Key) == 2*hashBytes && strings.TrimLeft(a.Key, "0123456789abcdef") == ""
}

// Shard is one namespace's part of one partition: what a commit can touch.
type Shard struct {
	Namespace string
	Partition uint32
}

// Shard returns the thread's shard.
func (a Address) Shard() Shard { return Shard{a.Namespace, partitionOfHash(a.Key)} }

// partitionOf spreads records other than threads by a name.
func partitionOf(name string) uint32 { return partitionOfHash(hashOf(name)) }

func partitionOfHash(hash string) uint32 {
	firstByte, _ := strconv.ParseUint(hash[:2], 16, 8)
	return uint32(firstByte) % kv.Partitions
}
