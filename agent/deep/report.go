package deep

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
)

// report is all that a declared subagent returns, so that its conversation and the files that it
// left alone are not stored a second time.
type report struct {
	Text string `json:"text"`
	// Files has those that it changed, with nil for those that it deleted.
	Files map[string]*File `json:"files,omitempty"`
}

var (
	reportKey       = agent.Key[report]{Name: "subagent_report"}
	fingerprintsKey = agent.Key[map[string]string]{Name: "subagent_files_at_start"}
)

func (f *File) fingerprint() string {
	sum := sha256.Sum256([]byte(f.Content))
	return hex.EncodeToString(sum[:12])
}

func fingerprint(files map[string]*File) map[string]string {
	prints := map[string]string{}
	for name, file := range files {
		if file != nil {
			prints[name] = file.fingerprint()
		}
	}
	return prints
}

func newReport(end State, before map[string]string) report {
	r := report{Text: "The subagent finished without a report.", Files: map[string]*File{}}
	for name := range before {
		if end.Files != nil && end.Files[name] == nil {
			r.Files[name] = nil
		}
	}
	for name, file := range end.Files {
		if file != nil && file.fingerprint() != before[name] {
			r.Files[name] = file
		}
	}
	if len(end.StructuredResponse) > 0 && string(end.StructuredResponse) != "null" {
		r.Text = string(end.StructuredResponse)
		return r
	}
	for _, m := range slices.Backward(end.Messages) {
		if m.Role == agent.RoleAssistant && strings.TrimSpace(m.Text()) != "" {
			r.Text = m.Text()
			break
		}
	}
	return r
}

// writeReport is a declared subagent's last hook.
func writeReport(ctx context.Context, messages []graph.Message) (graph.Update, error) {
	files, badFiles := Files.Get(ctx)
	before, badPrints := fingerprintsKey.Get(ctx)
	response, err := agent.StructuredResponse.Get(ctx)
	end := State{agent.State{Messages: messages, StructuredResponse: response}, files}
	return graph.Update{reportKey.Set(newReport(end, before))}, errors.Join(badFiles, badPrints, err)
}

// reportIn takes a declared subagent's report, or makes one of any other graph's output.
func reportIn(output map[string]json.RawMessage, before map[string]string) (r report, err error) {
	if text := output[reportKey.Name]; text != nil {
		err = json.Unmarshal(text, &r)
		return r, err
	}
	var end State
	text, err := json.Marshal(output)
	if err == nil {
		err = json.Unmarshal(text, &end)
	}
	return newReport(end, before), err
}

// mergeBack writes what a subagent changed in a key. inherited says that it began with our value.
func mergeBack(ctx context.Context, c agent.Channel, after json.RawMessage, inherited bool) error {
	before, err := agent.Key[json.RawMessage]{Name: c.Name}.Get(ctx)
	if err != nil || inherited && bytes.Equal(before, after) {
		return err
	}
	var change any = after
	switch {
	case !inherited:
	case c.Reducer == "append":
		change, err = difference(before, after, func(old, all []json.RawMessage) any {
			return all[min(len(old), len(all)):]
		})
	case c.Reducer == "merge":
		change, err = difference(before, after, func(old, all map[string]json.RawMessage) any {
			if all == nil {
				all = map[string]json.RawMessage{}
			}
			for key, value := range old {
				if all[key] == nil {
					all[key] = json.RawMessage("null")
				} else if bytes.Equal(all[key], value) {
					delete(all, key)
				}
			}
			return all
		})
	case c.Reducer == "sum":
		change, err = difference(before, after, func(old, all int64) any { return all - old })
		if err != nil {
			change, err = difference(before, after, func(old, all float64) any { return all - old })
		}
	}
	if err != nil {
		return graph.Permanent(err)
	}
	return agent.Write(ctx, graph.SetKey(c.Name, change))
}

func difference[T any](before, after json.RawMessage, subtract func(old, all T) any) (any, error) {
	var old, all T
	oldErr := json.Unmarshal(before, &old)
	allErr := json.Unmarshal(after, &all)
	return subtract(old, all), errors.Join(oldErr, allErr)
}
