package access

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/stepmesh/stepmesh/internal/access/authfile"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/security"
)

// Grant is what a token allows.
type Grant security.Grant

// Rule says who may do something. An admin may do anything in its namespace.
type Rule struct {
	roles []string
	reach reach
}

// reach says which namespaces a token must hold in.
type reach int

const (
	// oneNamespace needs a token for the namespace that the request names.
	oneNamespace reach = iota
	// wholeMesh needs a token for all namespaces.
	wholeMesh
	// noData needs a token for any namespace.
	noData
	// public needs no token.
	public
)

// The rules.
var (
	Read  = Rule{roles: []string{authfile.Reader, authfile.Client}}
	Write = Rule{roles: []string{authfile.Client}}
	// Manage is for an admin alone.
	Manage = Rule{}
	// Count is for pools and their workers, which tell nothing of threads.
	Count = Rule{roles: []string{authfile.Monitor, authfile.Reader, authfile.Client}}
	// Measure is for what describes all namespaces, and Operate for what reaches into them.
	Measure = Rule{roles: []string{authfile.Monitor, authfile.Reader}, reach: wholeMesh}
	Operate = Rule{reach: wholeMesh}

	work     = Rule{roles: []string{authfile.Worker}}
	describe = Rule{roles: []string{authfile.Reader, authfile.Client, authfile.Worker}}
	reflect  = Rule{roles: authfile.Roles, reach: noData}
	probe    = Rule{reach: public}
)

// rules covers every method. One that is missing is refused.
var rules = map[string]Rule{
	pb.CoordinatorService_GetRun_FullMethodName:        Read,
	pb.CoordinatorService_ListRuns_FullMethodName:      Read,
	pb.CoordinatorService_JoinRun_FullMethodName:       Read,
	pb.CoordinatorService_WatchRun_FullMethodName:      Read,
	pb.CoordinatorService_GetState_FullMethodName:      Read,
	pb.CoordinatorService_ListHistory_FullMethodName:   Read,
	pb.CoordinatorService_GetThread_FullMethodName:     Read,
	pb.CoordinatorService_SearchThreads_FullMethodName: Read,
	pb.CoordinatorService_CountThreads_FullMethodName:  Read,
	pb.CoordinatorService_ExportThread_FullMethodName:  Read,
	pb.CoordinatorService_ExportShared_FullMethodName:  Read,
	pb.CoordinatorService_ExplainThread_FullMethodName: Read,
	pb.CoordinatorService_GetItem_FullMethodName:       Read,
	pb.CoordinatorService_SearchItems_FullMethodName:   Read,
	pb.CoordinatorService_ListPaths_FullMethodName:     Read,
	pb.CoordinatorService_ListWorkers_FullMethodName:   Count,
	pb.CoordinatorService_Diagnose_FullMethodName:      Read,
	pb.CoordinatorService_GetProject_FullMethodName:    Read,

	pb.CoordinatorService_ListGraphs_FullMethodName: describe,
	pb.CoordinatorService_GetGraph_FullMethodName:   describe,
	pb.CoordinatorService_ListTools_FullMethodName:  describe,

	pb.CoordinatorService_Invoke_FullMethodName:       Write,
	pb.CoordinatorService_Stream_FullMethodName:       Write,
	pb.CoordinatorService_StartRun_FullMethodName:     Write,
	pb.CoordinatorService_CancelRun_FullMethodName:    Write,
	pb.CoordinatorService_UpdateState_FullMethodName:  Write,
	pb.CoordinatorService_PutThread_FullMethodName:    Write,
	pb.CoordinatorService_CopyThread_FullMethodName:   Write,
	pb.CoordinatorService_DeleteThread_FullMethodName: Write,
	pb.CoordinatorService_CallTool_FullMethodName:     Write,
	pb.CoordinatorService_PutItem_FullMethodName:      Write,
	pb.CoordinatorService_DeleteItem_FullMethodName:   Write,
	pb.CoordinatorService_DeleteRun_FullMethodName:    Write,

	pb.CoordinatorService_GetAssistant_FullMethodName:    Read,
	pb.CoordinatorService_ListAssistants_FullMethodName:  Read,
	pb.CoordinatorService_CreateAssistant_FullMethodName: Write,
	pb.CoordinatorService_UpdateAssistant_FullMethodName: Write,
	pb.CoordinatorService_DeleteAssistant_FullMethodName: Write,

	pb.CoordinatorService_GetSchedule_FullMethodName:      Read,
	pb.CoordinatorService_ListSchedules_FullMethodName:    Read,
	pb.CoordinatorService_ListDeliveries_FullMethodName:   Read,
	pb.CoordinatorService_ListLimits_FullMethodName:       Read,
	pb.CoordinatorService_SendEvent_FullMethodName:        Write,
	pb.CoordinatorService_CreateSchedule_FullMethodName:   Write,
	pb.CoordinatorService_UpdateSchedule_FullMethodName:   Write,
	pb.CoordinatorService_DeleteSchedule_FullMethodName:   Write,
	pb.CoordinatorService_ResendDelivery_FullMethodName:   Write,
	pb.CoordinatorService_PutLimit_FullMethodName:         Manage,
	pb.CoordinatorService_DeleteLimit_FullMethodName:      Manage,
	pb.CoordinatorService_GetWebhookSecret_FullMethodName: Manage,
	pb.CoordinatorService_SetWebhookSecret_FullMethodName: Manage,
	pb.CoordinatorService_BackUpShared_FullMethodName:     Manage,

	pb.CoordinatorService_RegisterGraph_FullMethodName: work,
	pb.CoordinatorService_RegisterTools_FullMethodName: work,
	pb.WorkerService_Work_FullMethodName:               work,
	pb.GatewayService_Serve_FullMethodName:             work,
	pb.GatewayService_Host_FullMethodName:              work,
	pb.HookService_Host_FullMethodName:                 work,
	pb.HookService_UseStore_FullMethodName:             work,
	pb.HookService_CallApi_FullMethodName:              work,

	pb.CoordinatorService_SetCurrentVersion_FullMethodName: Manage,
	pb.CoordinatorService_RetireVersion_FullMethodName:     Manage,
	pb.CoordinatorService_DeleteTool_FullMethodName:        Manage,
	pb.CoordinatorService_ImportThread_FullMethodName:      Manage,
	pb.CoordinatorService_ImportShared_FullMethodName:      Manage,
	pb.CoordinatorService_BackUpThread_FullMethodName:      Manage,
	pb.CoordinatorService_ResetProject_FullMethodName:      Manage,

	pb.CoordinatorService_CheckForeignThread_FullMethodName:  Manage,
	pb.CoordinatorService_ImportForeignThread_FullMethodName: Manage,
	pb.CoordinatorService_ImportForeignItems_FullMethodName:  Manage,

	pb.PermitService_Trade_FullMethodName:        Operate,
	pb.CheckpointService_Exchange_FullMethodName: Operate,
	pb.CheckpointService_Inspect_FullMethodName:  Operate,

	reflectionpb.ServerReflection_ServerReflectionInfo_FullMethodName: reflect,
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo":  reflect,

	healthpb.Health_Check_FullMethodName: probe,
	healthpb.Health_List_FullMethodName:  probe,
	healthpb.Health_Watch_FullMethodName: probe,
}

// Refusals counts the calls that this process has refused.
var Refusals atomic.Uint64

func refuse(code pb.ErrorCode, format string, args ...any) error {
	Refusals.Add(1)
	return fault.New(code, format, args...)
}

// Authenticates reports whether calls need a token.
func (k *Keys) Authenticates() bool {
	needed, err := k.needsToken()
	return needed || err != nil
}

// Identify returns what a token grants. Where calls need none, anything grants all.
func (k *Keys) Identify(token string) (Grant, error) {
	needed, err := k.needsToken()
	if err != nil {
		return Grant{}, err
	}
	if !needed {
		return Grant{Role: authfile.Admin, Namespace: authfile.AllNamespaces}, nil
	}
	grant, known := k.Lookup(token)
	switch {
	case !known && !k.hasAuthFile():
		return Grant{}, refuse(fault.Unauthenticated, "%s", lockedOut)
	case token == "":
		return Grant{}, refuse(fault.Unauthenticated,
			"the mesh needs a token; set STEPMESH_TOKEN or STEPMESH_TOKEN_FILE")
	case !known:
		return Grant{}, refuse(fault.Unauthenticated, "the token is not known")
	case !grant.Expires.IsZero() && time.Now().After(grant.Expires):
		return Grant{}, refuse(fault.Unauthenticated, "the token has expired")
	}
	return grant, nil
}

func (g Grant) checkRole(rule Rule) error {
	if g.Role != authfile.Admin && !slices.Contains(rule.roles, g.Role) {
		return refuse(fault.PermissionDenied, "the token's role is %s, and this needs one of %s",
			g.Role, append(slices.Clip(rule.roles), authfile.Admin))
	}
	if rule.reach == wholeMesh && g.Namespace != authfile.AllNamespaces {
		return refuse(fault.PermissionDenied, "this needs a token for all namespaces")
	}
	return nil
}

// MayWrite reports whether the grant's role allows changes.
func (g Grant) MayWrite() bool {
	return g.Role == authfile.Admin || slices.Contains(Write.roles, g.Role)
}

// Allows checks a grant against a rule, for a request in a namespace.
func (g Grant) Allows(rule Rule, namespace string) error {
	if err := g.checkRole(rule); err != nil {
		return err
	}
	namespace = cmp.Or(namespace, "default")
	if rule.reach == oneNamespace && g.Namespace != authfile.AllNamespaces && g.Namespace != namespace {
		return refuse(fault.PermissionDenied, "the token is for namespace %q, not %.63q; set STEPMESH_NAMESPACE",
			g.Namespace, namespace)
	}
	return nil
}
