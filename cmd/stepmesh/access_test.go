package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

// allowed is who may call each RPC in its own namespace, besides admins. It is written apart from
// the rules that it checks. "mesh" stands for an admin of all namespaces alone.
var allowed = map[string]string{
	"GetRun ListRuns JoinRun WatchRun GetState ListHistory": "reader client",
	"GetThread SearchThreads ExportThread ExplainThread":    "reader client",
	"CountThreads": "reader client",
	"GetItem SearchItems ListPaths Diagnose GetProject": "reader client",
	"ListWorkers":                                                          "monitor reader client",
	"ListGraphs GetGraph ListTools":                                        "reader client worker",
	"Invoke Stream StartRun CancelRun UpdateState":                         "client",
	"PutThread CopyThread DeleteThread CallTool PutItem DeleteItem":        "client",
	"RegisterGraph RegisterTools Work Serve Host UseStore CallApi":         "worker",
	"SetCurrentVersion RetireVersion DeleteTool ImportThread ResetProject": "",
	"Exchange Inspect":                                                     "mesh",

	"GetAssistant ListAssistants":                               "reader client",
	"CreateAssistant UpdateAssistant DeleteAssistant DeleteRun": "client",

	"GetSchedule ListSchedules ListDeliveries ListLimits":                   "reader client",
	"SendEvent CreateSchedule UpdateSchedule DeleteSchedule ResendDelivery": "client",
	"PutLimit DeleteLimit GetWebhookSecret SetWebhookSecret BackUpShared":   "",
	"Trade": "mesh",

	"ExportShared":              "reader client",
	"ImportShared BackUpThread": "",

	"CheckForeignThread ImportForeignThread ImportForeignItems": "",
}

// holder is somebody with a token, or with none.
type holder struct{ name, role, namespace, token string }

// want is the refusal that the holder must get for a call in namespace "ours", or OK.
func (h holder) want(roles string) codes.Code {
	listed := h.role == "admin" || slices.Contains(strings.Fields(roles), h.role)
	switch {
	case h.role == "":
		return codes.Unauthenticated
	case !listed || h.namespace == "theirs" || strings.Contains(roles, "mesh") && h.namespace != "*":
		return codes.PermissionDenied
	}
	return codes.OK
}

func createToken(s shell, file, name string, flags ...string) string {
	s.t.Helper()
	return strings.TrimSpace(s.ok(append([]string{"tokens", "create", file, name}, flags...)...).stdout.String())
}

func TestEveryCallAndRouteChecksItsToken(t *testing.T) {
	t.Parallel()
	s := shell{t: t}
	file := filepath.Join(t.TempDir(), "auth.yaml")
	holders := []holder{
		{name: "nobody"},
		{name: "a stranger", token: "smt_wrong"},
		{name: "expired", token: createToken(s, file, "old", "--role=admin", "--namespace=*", "--expires=1ns")},
	}
	for _, role := range []string{"monitor", "reader", "client", "worker", "admin"} {
		for _, namespace := range []string{"ours", "theirs", "*"} {
			name := role + " of " + namespace
			holders = append(holders, holder{
				name,
				role,
				namespace,
				createToken(s, file, name, "--role", role, "--namespace", namespace),
			})
		}
	}
	own := holders[len(holders)-1].token
	nats := testenv.NATS(t)
	listen := map[string]string{}
	web := map[string]string{}
	start := func(service string, args ...string) {
		web[service] = testenv.Address(t)
		if service != "toolsvc" {
			listen[service] = testenv.Address(t)
			args = append(args, "--listen", listen[service])
		}
		testenv.Run(t, testenv.Command{
			Path: binary, Args: append([]string{service, "--http", web[service], "--auth-file", file}, args...),
			Env: []string{"STEPMESH_TOKEN=" + own}, Ready: healthIs(web[service], http.StatusOK),
		})
	}
	start("checkpointsvc", "--data", t.TempDir(), "--no-sync")
	start("coordinator", "--checkpoints", listen["checkpointsvc"], "--nats", nats.URL)
	start("nodeworker", "--address", listen["coordinator"])
	start("toolsvc", "--address", listen["coordinator"], "--config", writeFile(t, "tools.yaml", httpToolFile))
	start("dev", "--data", t.TempDir(), "--no-sync")
	servedBy := map[protoreflect.Name][]string{
		"CoordinatorService": {"coordinator", "dev"}, "WorkerService": {"coordinator", "dev"},
		"GatewayService": {"nodeworker", "dev"}, "CheckpointService": {"checkpointsvc"},
		"HookService": {"coordinator", "nodeworker", "dev"}, "PermitService": {"coordinator", "dev"},
	}

	tried := 0
	protoregistry.GlobalFiles.RangeFilesByPackage("stepmesh.v1", func(proto protoreflect.FileDescriptor) bool {
		for i := range proto.Services().Len() {
			service := proto.Services().Get(i)
			if len(servedBy[service.Name()]) == 0 {
				t.Errorf("nothing is known to serve %s", service.Name())
			}
			for _, process := range servedBy[service.Name()] {
				tried += tryService(t, service, listen[process], holders)
			}
		}
		return true
	})
	if tried < 1000 {
		t.Errorf("only %d calls were tried", tried)
	}

	for service, address := range web {
		routes := map[string]string{
			"/metrics":               "monitor reader mesh",
			"/debug/vars":            "mesh",
			"/debug/pprof/goroutine": "mesh",
			"/debug/pprof/heap":      "mesh",
			"/debug/pprof/allocs":    "mesh",
		}
		if service == "coordinator" || service == "dev" {
			routes["/pools/ours/default"] = "monitor reader client"
		}
		for path, roles := range routes {
			for _, h := range holders {
				want := map[codes.Code]int{
					codes.OK:               200,
					codes.Unauthenticated:  401,
					codes.PermissionDenied: 403,
				}[h.want(roles)]
				if got, _ := get(t, http.DefaultClient, "http://"+address+path, h.token); got != want {
					t.Errorf("%s got %d from %s%s, want %d", h.name, got, service, path, want)
				}
			}
		}
	}
}

const httpToolFile = "http:\n  ping: {url: 'http://127.0.0.1:1/', description: Never called.}\n"

func tryService(t *testing.T, service protoreflect.ServiceDescriptor, address string, holders []holder) (tried int) {
	conn, err := rpc.Dial(address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for i := range service.Methods().Len() {
		method := service.Methods().Get(i)
		roles := ""
		listed := false
		for names, who := range allowed {
			if slices.Contains(strings.Fields(names), string(method.Name())) {
				roles = who
				listed = true
			}
		}
		if !listed {
			t.Errorf("%s has no rule in this test", method.FullName())
		}
		for _, h := range holders {
			got := status.Code(tryMethod(t, conn, method, h.token))
			if got != codes.Unauthenticated && got != codes.PermissionDenied {
				got = codes.OK // it was let in, and the empty request was looked at
			}
			tried++
			if got != h.want(roles) {
				t.Errorf("%s got %v from %s, want %v", h.name, got, method.FullName(), h.want(roles))
			}
		}
	}
	return tried
}

// tryMethod sends a request that holds only the namespace "ours".
func tryMethod(t *testing.T, conn *grpc.ClientConn, method protoreflect.MethodDescriptor, token string) error {
	text := map[protoreflect.Name]string{
		"Work":     `{"messages":[{"hello":{"namespace":"ours"}}]}`,
		"Serve":    `{"messages":[{"offer":{"namespace":"ours"}}]}`,
		"Exchange": "{}",
		"Inspect":  "{}",
		"Trade":    "{}",
		"Host":     `{"offer":{"namespace":"ours"}}`,
	}[method.Name()]
	if text == "" {
		text = `{"namespace":"ours"}`
	}
	request := dynamicpb.NewMessage(method.Input())
	if err := protojson.Unmarshal([]byte(text), request); err != nil {
		t.Fatalf("%s: %v", method.FullName(), err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	bothWays := &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
	stream, err := conn.NewStream(ctx, bothWays, fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name()))
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(stream.SendMsg(request), stream.CloseSend()); err != nil && !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return stream.RecvMsg(dynamicpb.NewMessage(method.Output()))
}

func get(t *testing.T, client *http.Client, url, token string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(body)
}
