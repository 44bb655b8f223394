package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/stepmesh/stepmesh/internal/files/graphfile"
	"github.com/stepmesh/stepmesh/internal/files/toolfile"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestGraphAndToolFilesLoad(t *testing.T) {
	t.Setenv("TRACKER_TOKEN", "for the tracker")
	t.Setenv("SHOP_TOKEN", "for the shop")
	isGraph := regexp.MustCompile(`(?m)^nodes:`)
	for _, b := range blocks(t, "yaml") {
		if isGraph.MatchString(b.code) {
			if g, err := graphfile.Read(b.page, strings.NewReader(b.code)); err != nil {
				t.Error(err)
			} else if len(g.Advice) > 0 {
				t.Errorf("%s: %q", b.page, g.Advice)
			}
			continue
		}
		path := filepath.Join(t.TempDir(), "tools.yaml")
		if err := os.WriteFile(path, []byte(b.code), 0o600); err != nil {
			t.Fatal(err)
		}
		if file, err := toolfile.Load(path); err != nil {
			t.Errorf("%s: %v", b.page, err)
		} else if len(file.Warnings) > 0 {
			t.Errorf("%s: %q", b.page, file.Warnings)
		}
	}
}

func TestRequestsByGrpcurlFitTheirMessages(t *testing.T) {
	methods := pb.File_stepmesh_v1_coordinator_proto.Services().ByName("CoordinatorService").Methods()
	call := regexp.MustCompile(`(?m)^rpc (\w+) '(\{.*?\})'`)
	variable := regexp.MustCompile(`'"\$\w+"'`)
	count := 0
	for _, b := range blocks(t, "sh") {
		for _, found := range call.FindAllStringSubmatch(b.code, -1) {
			count++
			method := methods.ByName(protoreflect.Name(found[1]))
			if method == nil {
				t.Errorf("%s: there is no RPC %s", b.page, found[1])
				continue
			}
			request := variable.ReplaceAllString(found[2], "")
			if err := protojson.Unmarshal([]byte(request), dynamicpb.NewMessage(method.Input())); err != nil {
				t.Errorf("%s: %s: %v", b.page, found[0], err)
			}
		}
	}
	if count == 0 {
		t.Error("the manual makes no RPC")
	}
}
