package mcphost

import (
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/tool"
)

// block is a piece of a result's content.
type block struct {
	Type     string  `json:"type"`
	Text     *string `json:"text,omitempty"`
	Base64   []byte  `json:"base64,omitempty"`
	MIMEType string  `json:"mime_type,omitempty"`
}

func textBlock(lines ...string) block {
	return block{Type: "text", Text: new(strings.Join(lines, "\n"))}
}

// convert keeps structured content as the artifact, and shows it to the model if there is no other.
func (s *Server) convert(answer *mcp.CallToolResult) (result tool.Result, err error) {
	hide := s.Secrets.Results
	result.IsError = answer.IsError
	if answer.IsError {
		hide = s.Secrets.Reports
	}
	if _, isNull := answer.StructuredContent.(json.RawMessage); answer.StructuredContent != nil && !isNull {
		result.Artifact, err = jsontext.Marshal(answer.StructuredContent)
		if err != nil {
			return result, err
		}
		result.Artifact = hide.JSON(result.Artifact)
	}
	var blocks []block
	for _, content := range answer.Content {
		blocks = append(blocks, blockOf(content))
	}
	var content any = blocks
	if len(blocks) == 0 {
		content = string(result.Artifact)
	} else if len(blocks) == 1 && blocks[0].Text != nil {
		content = blocks[0].Text
	}
	result.Content, err = jsontext.Marshal(content)
	if err != nil {
		return result, err
	}
	result.Content = hide.JSON(result.Content)
	return result, nil
}

func blockOf(content mcp.Content) block {
	switch content := content.(type) {
	case *mcp.TextContent:
		return textBlock(content.Text)
	case *mcp.ImageContent:
		return block{Type: "image", Base64: content.Data, MIMEType: content.MIMEType}
	case *mcp.AudioContent:
		return block{Type: "audio", Base64: content.Data, MIMEType: content.MIMEType}
	case *mcp.ResourceLink:
		return textBlock(strings.TrimSpace(content.Name + " <" + content.URI + "> " + content.Description))
	case *mcp.EmbeddedResource:
		switch resource := content.Resource; {
		case resource == nil:
		case resource.Blob == nil:
			return textBlock("<"+resource.URI+">", resource.Text)
		case strings.HasPrefix(resource.MIMEType, "image/"):
			return block{Type: "image", Base64: resource.Blob, MIMEType: resource.MIMEType}
		default:
			return block{Type: "file", Base64: resource.Blob, MIMEType: resource.MIMEType}
		}
	}
	return textBlock("[content of an unknown kind]")
}
