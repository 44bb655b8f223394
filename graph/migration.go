package graph

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Migration turns the state of a thread from an earlier version of a graph into the form that the graph now needs.
type Migration struct {
	spec *pb.Migration
	run  func(old []byte) ([]byte, error)
}

// NewMigration defines a migration, whose name must never change. Old is what change reads of the old state, and New
// is what it writes; each is a struct or a map. A key that New lacks keeps its value, if the graph still has it.
// Keep change pure: it runs again if its worker is lost.
func NewMigration[Old, New any](name string, change func(Old) (New, error)) *Migration {
	return &Migration{spec: &pb.Migration{Name: name}, run: func(text []byte) ([]byte, error) {
		var old Old
		if err := json.Unmarshal(text, &old); err != nil {
			return nil, fmt.Errorf("the old state does not fit: %w", err)
		}
		changed, err := change(old)
		if err != nil {
			return nil, err
		}
		return jsontext.Marshal(changed)
	}}
}

// RenameNodes defines a migration that only gives nodes new names, which it takes by their old ones.
func RenameNodes(name string, renamed map[string]string) *Migration {
	return &Migration{
		spec: &pb.Migration{Name: name, RenamedNodes: renamed},
		run:  func([]byte) ([]byte, error) { return []byte("{}"), nil },
	}
}

// Migrations adds migrations, oldest first. A thread from a version that lacked one has it once, when it next runs.
// Never remove one, since a version that lacks it is refused the threads that have had it.
func (b *Builder[S]) Migrations(migrations ...*Migration) {
	for _, m := range migrations {
		b.spec.Migrations = append(b.spec.Migrations, m.spec)
		b.migrations = append(b.migrations, m)
	}
}

// MadeWith names settings that change what the graph does but not its shape, so that other ones make another version.
// They must encode as JSON, and be the same in every replica.
func (b *Builder[S]) MadeWith(settings ...any) {
	text, err := json.Marshal(settings)
	if err != nil {
		b.problem("what it is made with cannot be encoded: %v", err)
	}
	digest := sha256.Sum256(append([]byte(b.spec.GetMadeWith()), text...))
	b.spec.MadeWith = hex.EncodeToString(digest[:8])
}

func (x *execution) migrate() (*pb.TaskResult, error) {
	for _, m := range x.graph.migrations {
		if m.spec.GetName() == x.task.GetNode() {
			changes, err := m.run(x.task.GetArg())
			return &pb.TaskResult{Kind: &pb.TaskResult_Value{Value: changes}}, err
		}
	}
	return nil, Permanent(errors.New("the graph has no such migration"))
}
