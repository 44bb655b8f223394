package cli

import (
	"cmp"
	"slices"
	"strings"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// decisionFlags belong to the commands that act on what a person has seen of a thread.
//
//nolint:lll // a struct tag cannot be broken
type decisionFlags struct {
	IfUnchanged string `placeholder:"STAMP" help:"Refuse if the thread has changed since state printed this stamp, or has left this checkpoint."`
	Decider     string `placeholder:"NAME" help:"Who decides. History keeps it, beside the name of the token."`
}

// describeDecider is empty if there is none.
func describeDecider(decider *pb.Decider) string {
	if decider == nil {
		return ""
	}
	names := []string{decider.GetName(), labelled("user", decider.GetUser()), labelled("token", decider.GetToken())}
	who := strings.Join(slices.DeleteFunc(names, func(name string) bool { return name == "" }), ", ")
	return cmp.Or(who, "a caller with no name") + " at " + when(decider.GetTime())
}

func labelled(label, name string) string {
	if name == "" {
		return ""
	}
	return label + " " + name
}
