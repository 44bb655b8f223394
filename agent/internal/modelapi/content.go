package modelapi

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stepmesh/stepmesh/graph"
)

// The kinds of a [Part]. One that is not understood has the type of its block as its kind.
const (
	Text  = "text"
	Image = "image"
	Audio = "audio"
	Video = "video"
	File  = "file"
)

// PDF is the media type of a PDF file.
const PDF = "application/pdf"

// Part is a piece of a message: text, or an attachment that is given by URL, Base64 or a provider's FileID.
type Part struct {
	Kind, Text          string
	URL, Base64, FileID string
	MIMEType, Name      string
	// Detail is the resolution at which OpenAI is to read an image.
	Detail string
}

// Location is the part's URL, or its data as one.
func (p Part) Location() string {
	if p.Base64 == "" {
		return p.URL
	}
	return "data:" + p.MIMEType + ";base64," + p.Base64
}

// IsPicture reports whether the part is an image in one of the formats that all providers take.
func (p Part) IsPicture() bool {
	common := []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
	return p.Kind == Image && (p.Base64 == "" || slices.Contains(common, p.MIMEType))
}

func (p Part) hasSource() bool { return p.URL != "" || p.Base64 != "" || p.FileID != "" }

func (p Part) String() string {
	traits := []string{p.MIMEType, p.Name}
	switch {
	case !p.hasSource():
		traits = append(traits, "in a form that is not understood")
	case p.URL != "":
		traits = append(traits, "by URL")
	case p.Base64 != "" && p.isTextFile():
		traits = append(traits, "not saved as UTF-8")
	case p.Base64 == "":
		traits = append(traits, "by file id")
	}
	traits = slices.DeleteFunc(traits, func(trait string) bool { return trait == "" })
	return fmt.Sprintf("content of the kind %.40q (%.200s)", p.Kind, strings.Join(traits, ", "))
}

// PlainText joins the parts that are text.
func PlainText(parts []Part) string {
	var texts []string
	for _, part := range parts {
		if part.Kind == Text {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// partsOf leaves out blank text, which providers refuse.
func partsOf(m graph.Message) []Part {
	parts := []Part{{Kind: Text, Text: m.Content}}
	for _, block := range m.Blocks() {
		parts = append(parts, partOf(gjson.ParseBytes(block)))
	}
	return slices.DeleteFunc(parts, func(p Part) bool { return p.Kind == Text && strings.TrimSpace(p.Text) == "" })
}

// kinds has the types that LangChain, OpenAI, Anthropic, MCP, AG-UI and Vercel's SDK give their blocks.
var kinds = map[string]string{
	"text": Text, "input_text": Text, "output_text": Text,
	"image": Image, "image_url": Image, "input_image": Image,
	"audio": Audio, "audio_url": Audio, "input_audio": Audio,
	"video": Video, "video_url": Video,
	"file": File, "input_file": File, "document": File, "binary": File, "media": File, "text-plain": File,
}

func partOf(block gjson.Result) Part {
	if block.Type == gjson.String {
		return Part{Kind: Text, Text: block.Str}
	}
	kind := block.Get("type").Str
	// The forms differ in their names for the same few facts, and in the object that holds them.
	holders := []map[string]gjson.Result{block.Map()}
	for _, key := range []string{"source", kind, "metadata", "extras"} {
		holders = append(holders, holders[0][key].Map())
	}
	find := func(keys ...string) string {
		for _, holder := range holders {
			for _, key := range keys {
				if text := holder[key].Str; text != "" {
					return text
				}
			}
		}
		return ""
	}
	switch kinds[kind] {
	case "":
		return Part{Kind: cmp.Or(kind, "untyped")}
	case Text:
		return Part{Kind: Text, Text: find("text")}
	}
	p := Part{
		Kind:     kinds[kind],
		MIMEType: find("mime_type", "mimeType", "media_type", "mediaType"),
		Name:     find("filename", "name", "title"),
		FileID:   find("file_id", "fileId"),
		Detail:   find("detail"),
	}
	source := find("base64", "data", "file_data", "value", "url", "file_url", "image_url", "image", "text")
	switch form := cmp.Or(find("source_type"), holders[1]["type"].Str); {
	case form == "id":
		p.FileID = cmp.Or(p.FileID, find("id"))
	case form == "text" || source != "" && source == find("text"):
		return p.asText(source)
	}
	if format := find("format"); p.Kind == Audio && format != "" {
		p.MIMEType = cmp.Or(p.MIMEType, "audio/"+format)
	}
	p.locate(source)
	p.identify()
	return p.decoded()
}

// locate reads a URL, a data URL or Base64.
func (p *Part) locate(source string) {
	header, data, _ := strings.Cut(source, ",")
	mediaType, isData := strings.CutPrefix(header, "data:")
	switch {
	case isData:
		p.MIMEType = cmp.Or(strings.Split(mediaType, ";")[0], p.MIMEType)
		p.Base64 = data
		if !strings.HasSuffix(mediaType, ";base64") {
			plain, _ := url.PathUnescape(data) // without data, the part is refused
			p.Base64 = base64.StdEncoding.EncodeToString([]byte(plain))
		}
	case strings.Contains(source, ":"):
		p.URL = source
	default:
		p.Base64 = source
	}
	p.Base64 = strings.Join(strings.Fields(p.Base64), "")
}

// identify settles the media type and the kind. An image's first bytes count for more than its label,
// which browsers take from the file's name, and which Anthropic checks.
func (p *Part) identify() {
	const sniffedChars = 684
	head, _ := base64.StdEncoding.DecodeString(p.Base64[:min(len(p.Base64), sniffedChars)])
	sniffed := http.DetectContentType(head)
	unlabelled := p.MIMEType == "" || p.MIMEType == "application/octet-stream"
	if strings.HasPrefix(sniffed, "image/") && p.Kind == Image || unlabelled && len(head) > 0 {
		p.MIMEType = sniffed
	}
	if address, err := url.Parse(p.URL); err == nil && p.MIMEType == "" {
		p.MIMEType = mime.TypeByExtension(path.Ext(cmp.Or(p.Name, address.Path)))
	}
	p.MIMEType, _, _ = mime.ParseMediaType(p.MIMEType)
	if family, _, _ := strings.Cut(p.MIMEType, "/"); family == Image || family == Audio || family == Video {
		p.Kind = family
	} else if p.MIMEType == PDF { // some front ends send every attachment as an image
		p.Kind = File
	}
}

func (p Part) isTextFile() bool {
	textual := []string{"application/json", "application/xml", "application/yaml"}
	return p.Kind == File && (strings.HasPrefix(p.MIMEType, "text/") || slices.Contains(textual, p.MIMEType))
}

// decoded turns a file of text into text, which every model takes.
func (p Part) decoded() Part {
	if !p.isTextFile() {
		return p
	}
	data, err := base64.StdEncoding.DecodeString(p.Base64)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil || len(data) == 0 || !utf8.Valid(data) {
		return p
	}
	return p.asText(string(data))
}

func (p Part) asText(content string) Part {
	if p.Name != "" {
		content = "The file " + p.Name + ":\n" + content
	}
	return Part{Kind: Text, Text: content}
}
