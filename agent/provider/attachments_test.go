package provider_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	fake "github.com/stepmesh/stepmesh/agent/internal/fakeprovider"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/tool"
)

// These are the first bytes of each kind of file.
const (
	png  = "iVBORw0KGgoAAAANSUhEUg=="
	pdf  = "JVBERi0xLjQK"
	wav  = "UklGRiQAAABXQVZFZm10IA=="
	link = "https://example.com/photo"
)

// forms has the blocks that front ends send for each of those, with DATA in its place.
var forms = map[string][]string{
	png: {
		`{"type":"image_url","image_url":{"url":"data:image/png;base64,DATA","detail":"low"}}`,
		`{"type":"image_url","image_url":"data:image/png;base64,DATA"}`,
		`{"type":"image","mimeType":"image/png","data":"DATA","metadata":{"name":"a.png"}}`,
		`{"type":"image","source_type":"base64","mime_type":"image/png","data":"DATA"}`,
		`{"type":"image","base64":"DATA","mime_type":"image/jpeg"}`,
		`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"DATA"}}`,
		`{"type":"image","source":{"type":"data","mimeType":"image/png","value":"DATA"}}`,
		`{"type":"binary","mimeType":"image/png","data":"DATA"}`,
		`{"type":"input_image","image_url":"data:image/png;base64,DATA"}`,
		`{"type":"image","image":"DATA"}`,
		`{"type":"file","mediaType":"image/png","url":"data:image/png;base64,DATA"}`,
	},
	link: {
		`{"type":"image_url","image_url":{"url":"DATA"}}`,
		`{"type":"image","source_type":"url","url":"DATA"}`,
		`{"type":"image","source":{"type":"url","url":"DATA"}}`,
	},
	pdf: {
		`{"type":"file","mimeType":"application/pdf","data":"DATA","metadata":{"filename":"a.pdf"}}`,
		`{"type":"file","source_type":"base64","mime_type":"application/pdf","data":"DATA"}`,
		`{"type":"file","file":{"filename":"a.pdf","file_data":"data:application/pdf;base64,DATA"}}`,
		`{"type":"file","file":{"filename":"a.pdf","file_data":"DATA","mime_type":"application/pdf"}}`,
		`{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"DATA"}}`,
		`{"type":"input_file","filename":"a.pdf","file_data":"data:application/pdf;base64,DATA"}`,
		`{"type":"image_url","image_url":{"url":"data:application/pdf;base64,DATA"}}`,
	},
	wav: {
		`{"type":"input_audio","input_audio":{"data":"DATA","format":"wav"}}`,
		`{"type":"audio","base64":"DATA","mime_type":"audio/x-wav"}`,
		`{"type":"audio","source_type":"base64","mime_type":"audio/mpeg","data":"DATA"}`,
		`{"type":"binary","mimeType":"audio/wav","data":"DATA"}`,
	},
}

func withBlock(block string) graph.Message {
	return agent.User("").WithContent(json.RawMessage(`[{"type":"text","text":"See:"},` + block + `]`))
}

func TestAttachmentsReachTheModelOrAreNamed(t *testing.T) {
	forEach(t, everyModel, func(t *testing.T, name string) {
		provider, _, _ := strings.Cut(name, ":")
		refused := map[string]string{}
		switch provider {
		case "anthropic", "openai", "azure":
			refused[wav] = `"audio" (audio/`
		case "ollama":
			refused[pdf] = "application/pdf"
			refused[link] = "by URL"
		}
		model, server := start(t, name, rounds(0))
		ask := func(block string) error {
			_, err := model.Generate(t.Context(), agent.Request{Messages: []graph.Message{withBlock(block)}})
			return err
		}
		for data, blocks := range forms {
			for _, block := range blocks {
				err := ask(strings.Replace(block, "DATA", data, 1))
				if why := refused[data]; why != "" {
					Mentions(t, err, name+" cannot take", why)
				} else if err != nil || strings.Join(server.Last().Attachments, "") != data {
					t.Errorf("%s gave %v", block, err)
				}
			}
		}
		for _, block := range []string{
			`{"type":"file","mimeType":"text/csv","data":"YSxi"}`,
			`{"type":"file","mimeType":"text/csv","data":"//5hACwAYgA="}`,
			`{"type":"text-plain","text":"a,b"}`,
			`{"type":"document","source":{"type":"text","media_type":"text/plain","data":"a,b"}}`,
			`{"type":"file","url":"data:text/plain,a%2Cb"}`,
		} {
			Must(t, ask(block))
			Equal(t, server.Last().Mentions("a,b"), true)
		}
		Mentions(t, ask(`{"type":"hologram"}`), "hologram", "not understood")
		Mentions(t, ask(`{"type":"image"}`), "image", "not understood")
	})
}

func TestAToolsAttachmentsFailNoRun(t *testing.T) {
	blocks := `[{"type":"image","base64":"` + png + `","mime_type":"image/png"},` +
		`{"type":"video","base64":"AAAA","mime_type":"video/mp4"}]`
	camera := tool.New("lookup_order", "", func(context.Context, map[string]string) (tool.Result, error) {
		return tool.Result{Content: json.RawMessage(blocks)}, nil
	})
	forEach(t, everyModel, func(t *testing.T, name string) {
		model, server := start(t, name, rounds(1))
		e := Agent(t, agent.Config{Model: model, Tools: Tools(camera)})
		e.Ask("", "Go")
		Equal(t, server.Last().Attachments, []string{png})
		Equal(t, server.Last().Mentions(`cannot take content of the kind "video" (video/mp4)`), true)
		film := withBlock(`{"type":"video","base64":"AAAA","mime_type":"video/mp4"}`)
		_ = e.Fails(client.Request{Input: agent.State{Messages: []graph.Message{film}}}, "cannot take", "video/mp4")
	})
}

func sending(thread, block string) client.Request {
	return client.Request{Thread: thread, Input: agent.State{Messages: []graph.Message{withBlock(block)}}}
}

func picture(data string) string {
	return `{"type":"image","name":"a.png","mime_type":"image/png","base64":"` + data + `"}`
}

func TestAnAttachmentThatIsNotTakenFailsOnlyItsOwnRun(t *testing.T) {
	t.Parallel()
	model, server := start(t, newClaude, rounds(0))
	e := Agent(t, agent.Config{Model: model})
	for named, block := range map[string]string{
		"a.docx":                    `{"type":"file","name":"a.docx","mimeType":"application/zip","data":"UEsDBA=="}`,
		"audio/wav":                 `{"type":"audio","mime_type":"audio/wav","base64":"` + wav + `"}`,
		"a.csv, not saved as UTF-8": `{"type":"file","name":"a.csv","mimeType":"text/csv","data":"Y2Fm6Q=="}`,
	} {
		_ = e.Fails(sending("t", block), named, "send a new message")
		_ = e.Fails(client.Request{Thread: "t"}, named)
		Equal(t, e.Ask("t", "Never mind").Output.Text(), "Done.")
		Equal(t, server.Last().Mentions(named), true)
	}
	Equal(t, server.Refusals(), nil)
}

func TestAnAttachmentThatTheProviderRefusesFailsOnlyItsOwnRun(t *testing.T) {
	forEach(t, everyModel, func(t *testing.T, name string) {
		model, server := start(t, name, rounds(0))
		e := Agent(t, agent.Config{Model: model})
		Run[agent.State](e, sending("t", picture(png)))
		for range 2 {
			_ = e.Fails(sending("t", picture(fake.Damaged)), "Could not process image", "a.png", "send a new message")
		}
		Run[agent.State](e, sending("t", picture(png)))
		Equal(t, e.Ask("t", "And now?").Output.Text(), "Done.")
		Equal(t, server.Last().Attachments, []string{png, png})
		Equal(t, server.Last().Mentions("a.png) could not be read"), true)
	})
}

func TestAnAttachmentThatIsTooLargeFailsOnlyItsOwnRun(t *testing.T) {
	t.Parallel()
	model, server := start(t, newClaude, rounds(0))
	server.Window = 2000
	e := Agent(t, agent.Config{Model: model})
	large := `{"type":"file","name":"a.pdf","data":"` + pdf + strings.Repeat("A", 4000) + `"}`
	_ = e.Fails(sending("t", large), "too long", "a.pdf")
	Equal(t, e.Ask("t", "Never mind").Output.Text(), "Done.")
}

func TestAToolsAttachmentThatTheProviderRefusesFailsNoRun(t *testing.T) {
	camera := tool.New("lookup_order", "", func(context.Context, map[string]string) (tool.Result, error) {
		return tool.Result{Content: json.RawMessage("[" + picture(fake.Damaged) + "]")}, nil
	})
	forEach(t, everyModel, func(t *testing.T, name string) {
		model, server := start(t, name, rounds(2))
		Run[agent.State](Agent(t, agent.Config{Model: model, Tools: Tools(camera)}), sending("", picture(png)))
		Equal(t, server.Last().Attachments, []string{png})
		Mentions(t, server.Last().Body.Raw, "a.png) could not be read")
	})
}

func TestAnAttachmentOutlivesARunThatFailedForAnotherCause(t *testing.T) {
	t.Parallel()
	model, server := start(t, newClaude, func(h fake.Heard) fake.Say {
		if h.Mentions("Please") {
			return text("Done.")
		}
		return fake.Say{Stop: "refusal"}
	})
	e := Agent(t, agent.Config{Model: model})
	_ = e.Fails(sending("t", picture(png)), "refused")
	e.Ask("t", "Please")
	Equal(t, server.Last().Attachments, []string{png})
}
