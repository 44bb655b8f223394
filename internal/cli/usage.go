package cli

import (
	"cmp"
	"fmt"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// usageRows has a row of details for each model.
func usageRows(all []*pb.ModelUsage) (rows [][]string) {
	for _, u := range all {
		const format = "%s: %d in (%d from cache, %d to cache), %d out (%d reasoning), %d call(s)"
		rows = append(rows, []string{
			"tokens",
			fmt.Sprintf(
				format,
				cmp.Or(
					u.GetModel(),
					"unnamed model",
				),
				u.GetInputTokens(),
				u.GetCacheReadTokens(),
				u.GetCacheCreationTokens(),
				u.GetOutputTokens(),
				u.GetReasoningTokens(),
				u.GetCalls(),
			),
		})
	}
	return rows
}
