package formats

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"io"
	"os"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var writeNamespaceTo = flag.String("write-namespace", "", "a new file to write an export of a whole namespace to")

// The archive's version 2 began under the records' format 2.
const namespaceFixture = "testdata/2/namespace.gz"

func (m mesh) api(t *testing.T) pb.CoordinatorServiceClient {
	conn := must(rpc.DialAny(m.services.Address))
	t.Cleanup(func() { _ = conn.Close() })
	return pb.NewCoordinatorServiceClient(conn)
}

func writeNamespaceFixture(t *testing.T, path string) {
	m := startMesh(t, t.TempDir(), "", "old")
	fill(t, m.Client)
	assistant := &pb.Assistant{Id: "clerk", Graph: "fixture", Name: "Clerk"}
	must(m.api(t).CreateAssistant(t.Context(), &pb.CreateAssistantRequest{Assistant: assistant}))
	tool := &pb.ToolSpec{Name: "look", InputSchema: []byte(`{"type":"object"}`)}
	must(m.api(t).RegisterTools(t.Context(), &pb.RegisterToolsRequest{Tools: []*pb.ToolSpec{tool}}))
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	threads := []string{"finished", "paused", "forked", "cancelled", "fanned"}
	must(m.Export(t.Context(), packer, threads, client.ExportOptions{Shared: true, Secrets: true}))
	ok(t, packer.Close())
	ok(t, os.WriteFile(path, packed.Bytes(), 0o600))
}

func TestAnExportOfAWholeNamespaceOpens(t *testing.T) {
	if *writeNamespaceTo != "" {
		writeNamespaceFixture(t, *writeNamespaceTo)
	}
	archive := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(namespaceFixture)))))))
	m := startMesh(t, t.TempDir(), "", "new")
	must(m.Import(t.Context(), bytes.NewReader(archive), int64(len(archive)), client.ImportOptions{Restore: true}))
	const format = 2
	checkThreads(t, m.Client, format)
	var item json.RawMessage
	must(m.Store().Get(t.Context(), []string{"users"}, "ada", &item))
	expect(t, "the item", string(item), `{"id":9007199254740993}`)
	expect(t, "the count of tools", len(must(m.Tools(t.Context(), "look")).GetTools()), 1)
	versions := must(m.api(t).ListAssistants(t.Context(), &pb.ListAssistantsRequest{VersionsOf: "clerk"}))
	expect(t, "the assistant", versions.GetAssistants()[0].GetName(), "Clerk")
}
