package items_test

import (
	"testing"

	"github.com/stepmesh/stepmesh/coordinator/internal/permits"
	"github.com/stepmesh/stepmesh/coordinator/internal/transfer"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestImportedItemsAreNotEmbeddedAgain(t *testing.T) {
	from := newRig(t)
	from.serve(textIndex())
	from.put(note("a", "rain"), note("b", "jazz"))
	to := newRig(t)
	to.serve(textIndex())

	source := transfer.Shared{Limits: permits.NewCatalog(from.DB), DB: from.DB, Items: from.Store}
	target := transfer.Shared{Limits: permits.NewCatalog(to.DB), DB: to.DB, Items: to.Store}
	from.must(source.Export(t.Context(), namespace, func(part *pb.SharedPart) error {
		_, err := target.Import(t.Context(), namespace, part)
		return err
	}))
	to.equal("found", to.search(to.Store, about("jazz")), "b=1.00 a=0.00")
	to.equal("embedded", to.embedded(), "[]")
}
