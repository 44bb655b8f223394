package kv

import (
	"fmt"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// MaxKeyBytes is the longest key that every backend can hold.
	MaxKeyBytes = 32 << 10
	// MaxTableName is the longest name of a table.
	MaxTableName = 1024

	maxNamespace = 63
)

// Validate returns an INVALID_ARGUMENT error for an operation that no backend may run.
func Validate(op *pb.Operation) error {
	if err := ValidateNamespace(op.GetNamespace()); err != nil {
		return err
	}
	if op.GetPartition() >= Partitions {
		return invalid("partition %d is not below %d", op.GetPartition(), Partitions)
	}
	switch {
	case op.GetCommit() != nil:
		return validateCommit(op.GetCommit())
	case op.GetRead() != nil:
		return validateRead(op.GetRead())
	default:
		return invalid("an operation needs a commit or a read")
	}
}

// ValidateNamespace returns an INVALID_ARGUMENT error unless the name matches [a-z0-9-]{1,63}.
func ValidateNamespace(name string) error {
	valid := name != "" && len(name) <= maxNamespace
	for i := 0; valid && i < len(name); i++ {
		valid = lowerDigitOrDash(name[i])
	}
	if !valid {
		return invalid("namespace %.80q must be 1 to %d lower-case letters, digits or dashes", name, maxNamespace)
	}
	return nil
}

func validateCommit(commit *pb.Commit) error {
	if guard := commit.GetGuard(); guard != nil {
		if err := validateEntry(guard.GetTable(), guard.GetKey()); err != nil {
			return invalid("guard: %v", err)
		}
	}
	for i, mutation := range commit.GetMutations() {
		if err := validateMutation(mutation); err != nil {
			return invalid("mutation %d: %v", i, err)
		}
	}
	return nil
}

func validateMutation(m *pb.Mutation) error {
	switch m.GetKind() {
	case pb.MutationKind_MUTATION_KIND_PUT, pb.MutationKind_MUTATION_KIND_INSERT, pb.MutationKind_MUTATION_KIND_DELETE:
		return validateEntry(m.GetTable(), m.GetKey())
	case pb.MutationKind_MUTATION_KIND_DELETE_RANGE, pb.MutationKind_MUTATION_KIND_DROP_TABLE:
		return validateTable(m.GetTable())
	case pb.MutationKind_MUTATION_KIND_REPLACE_TABLE:
		if err := validateTable(m.GetTable()); err != nil {
			return err
		}
		if m.GetSourceTable() == m.GetTable() {
			return fmt.Errorf("table %q cannot replace itself", m.GetTable())
		}
		return validateTable(m.GetSourceTable())
	default:
		return fmt.Errorf("unknown kind %v", m.GetKind())
	}
}

func validateRead(read *pb.Read) error {
	if err := validateTable(read.GetTable()); err != nil {
		return invalid("read: %v", err)
	}
	if read.GetLimit() < 1 || read.GetLimit() > MaxReadLimit {
		return invalid("read: limit %d is not from 1 to %d", read.GetLimit(), MaxReadLimit)
	}
	return nil
}

func validateEntry(table string, key []byte) error {
	if len(key) == 0 || len(key) > MaxKeyBytes {
		return fmt.Errorf("a key must be 1 to %d bytes, not %d", MaxKeyBytes, len(key))
	}
	return validateTable(table)
}

func validateTable(name string) error {
	valid := name != "" && len(name) <= MaxTableName
	for i := 0; valid && i < len(name); i++ {
		c := name[i]
		valid = lowerDigitOrDash(c) || 'A' <= c && c <= 'Z' || c == '_' || c == '.'
	}
	if !valid {
		return fmt.Errorf("table name %.80q must be 1 to %d letters, digits, dashes, underscores or dots",
			name, MaxTableName)
	}
	return nil
}

func lowerDigitOrDash(c byte) bool { return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '-' }

func invalid(format string, args ...any) error {
	return fault.New(fault.InvalidArgument, format, args...)
}
