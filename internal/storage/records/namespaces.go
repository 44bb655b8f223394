package records

import (
	"context"
	"slices"
	"strings"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// The store cannot list its tables, so coordinators list the namespaces that they see in use. The same table says of
// each what holds for all its threads.

// NoteNamespace says that a namespace is in use. It stores nothing until Namespaces is called.
func (db *DB) NoteNamespace(namespace string) {
	if _, known := db.namespaces.Load(namespace); !known {
		db.namespaces.Store(namespace, nil)
	}
}

// NamespaceState is what holds for all the threads of a namespace.
type NamespaceState struct {
	Name string
	// Indexed says that they are all listed by their last change.
	Indexed bool
	// Retention is the defaults that have reached them all, or nil.
	Retention *pb.Retention
}

// Namespaces lists those that any coordinator has noted, by name. It stores the ones that only this process knows.
func (db *DB) Namespaces(ctx context.Context) ([]NamespaceState, error) {
	entries, err := db.Scan(ctx, MeshShard(), namespaceTable, WholeTable())
	if err != nil {
		return nil, err
	}
	stored := map[string]*pb.Entry{}
	var names []string
	for _, entry := range entries {
		stored[string(entry.GetKey())] = entry
		if name, isName := strings.CutPrefix(string(entry.GetKey()), knownNamespaces); isName {
			names = append(names, name)
		}
	}
	var additions []*pb.Mutation
	for key := range db.namespaces.Range {
		if name := key.(string); stored[knownNamespaces+name] == nil {
			names = append(names, name)
			additions = append(additions, Insert(namespaceTable, knownNamespaces+name, nil))
		}
	}
	slices.Sort(names)
	states := make([]NamespaceState, len(names))
	for i, name := range names {
		retention, _ := Decode[pb.Retention](stored[retainedNamespaces+name]) // a damaged one is made again
		states[i] = NamespaceState{Name: name, Indexed: stored[indexedNamespaces+name] != nil, Retention: retention}
	}
	if len(additions) > 0 {
		err = db.changeNamespaces(ctx, additions...)
	}
	return states, err
}

// changeNamespaces is urgent, since a full store is emptied by going through them.
func (db *DB) changeNamespaces(ctx context.Context, mutations ...*pb.Mutation) error {
	return db.Commit(ctx, MeshShard(), &pb.Commit{Mutations: mutations, Urgent: true})
}

// IsIndexed reports whether all the threads of a namespace are listed by their last change, and will stay so.
func (db *DB) IsIndexed(ctx context.Context, namespace string) (bool, error) {
	if db.HasOlderWriters.Load() {
		return false, nil
	}
	mark, err := db.Get(ctx, MeshShard(), namespaceTable, indexedNamespaces+namespace)
	return len(mark) > 0, err
}

// MarkIndexed sets NamespaceState.Indexed.
func (db *DB) MarkIndexed(ctx context.Context, namespace string) error {
	return db.changeNamespaces(ctx, Insert(namespaceTable, indexedNamespaces+namespace, nil))
}

// ForgetIndexed clears NamespaceState.Indexed in every namespace.
func (db *DB) ForgetIndexed(ctx context.Context) error {
	return db.changeNamespaces(ctx, Delete(namespaceTable, Prefix(indexedNamespaces)))
}

// MarkRetention sets NamespaceState.Retention.
func (db *DB) MarkRetention(ctx context.Context, namespace string, defaults *pb.Retention) error {
	return db.changeNamespaces(ctx, Put(namespaceTable, retainedNamespaces+namespace, Encode(defaults)))
}

// ForgetRetention clears NamespaceState.Retention in every namespace.
func (db *DB) ForgetRetention(ctx context.Context) error {
	return db.changeNamespaces(ctx, Delete(namespaceTable, Prefix(retainedNamespaces)))
}
