package coordinator

import (
	"context"

	"github.com/stepmesh/stepmesh/internal/access"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// deciderOf says who makes a call. Of what the caller has claimed, it takes only the name. The exception is a call
// that another coordinator has passed on, which carries that coordinator's token in place of the caller's.
func deciderOf(ctx context.Context, claimed *pb.Decider, user *pb.User) *pb.Decider {
	grant := access.GrantOf(ctx)
	decider := &pb.Decider{Name: claimed.GetName(), Token: grant.Name, User: user.GetIdentity()}
	if isForwarded(ctx) && grant.Allows(access.Operate, "") == nil {
		decider.Token = claimed.GetToken()
	}
	return decider
}
