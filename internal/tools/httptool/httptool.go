// Package httptool makes a tool of an HTTP endpoint.
package httptool

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/access/secret"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/tool"
)

const (
	defaultMaxResponse = 1 << 20
	idleConnections    = 90 * time.Second
)

// Endpoint says how a call becomes a request.
type Endpoint struct {
	Method  string
	Address Address
	Headers map[string]string
	// Query names the arguments that go into the query although the method has a body.
	Query       []string
	MaxResponse int64
	Secrets     secret.Filters
}

// Bind makes t call the endpoint.
func (e Endpoint) Bind(t *tool.Tool) {
	// On a connection that it has used before, net/http repeats a request with an idempotency key.
	client := Client(e.Address.fixed, ClientOptions{Headers: e.Headers, NoKeepAlive: t.UnsafeToRepeat})
	t.Run = func(ctx context.Context, args json.RawMessage) (tool.Result, error) {
		ctx, delivery := Track(ctx)
		request, err := e.request(ctx, args)
		if err != nil {
			const format = "Error: invalid arguments for %s: %v. Correct them and call it again."
			return tool.Mistake(format, t.Name, err), nil
		}
		result, err := e.exchange(client, request)
		if err == nil {
			result.Content = e.Secrets.Results.JSON(result.Content)
			return result, nil
		}
		err = e.Secrets.Reports.Error(err)
		if t.UnsafeToRepeat && delivery.Possible() {
			err = fmt.Errorf("%w, so %w", err, tool.ErrOutcomeUnknown)
		}
		return tool.Result{}, err
	}
}

func (e Endpoint) request(ctx context.Context, args json.RawMessage) (*http.Request, error) {
	members := jsontext.Members(args)
	values := map[string]gjson.Result{}
	for _, member := range members {
		values[member.Key] = gjson.ParseBytes(member.Value)
	}
	target, err := e.Address.fill(values)
	if err != nil {
		return nil, err
	}
	hasBody := e.Method == http.MethodPost || e.Method == http.MethodPut || e.Method == http.MethodPatch
	inPath := e.Address.Arguments()
	fixed := target.Query()
	query := url.Values{}
	var body []jsontext.Member
	for _, member := range members {
		switch {
		case slices.Contains(inPath, member.Key):
		case fixed.Has(member.Key):
			return nil, fmt.Errorf("%s is fixed, and cannot be given", member.Key)
		case hasBody && !slices.Contains(e.Query, member.Key):
			body = append(body, member)
		default:
			for _, item := range values[member.Key].Array() {
				query.Add(member.Key, scalar(item))
			}
		}
	}
	target.RawQuery = strings.Trim(target.RawQuery+"&"+query.Encode(), "&")
	var content io.Reader
	if hasBody {
		content = bytes.NewReader(jsontext.Object(body...))
	}
	request, err := http.NewRequestWithContext(ctx, e.Method, target.String(), content)
	if err != nil {
		return nil, e.Secrets.Reports.Error(err)
	}
	if hasBody {
		request.Header.Set("Content-Type", "application/json")
	}
	if key := graph.Info(ctx).TaskID; key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	return request, nil
}

func (e Endpoint) exchange(client *http.Client, request *http.Request) (tool.Result, error) {
	response, err := client.Do(request)
	if err != nil {
		return tool.Result{}, err
	}
	defer response.Body.Close()
	limit := cmp.Or(e.MaxResponse, defaultMaxResponse)
	body, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if err != nil {
		return tool.Result{}, fmt.Errorf("reading the answer: %w", err)
	}
	code := response.StatusCode
	status := strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code)))
	if !concernsModel(code) {
		return tool.Result{}, fmt.Errorf("the endpoint answered %s", status)
	}
	if int64(len(body)) > limit {
		size := humanize.IBytes(uint64(limit))
		return tool.Mistake("Error: the endpoint answered %s, but with more than the limit of %s.", status, size), nil
	}
	kind, parameters, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // without one, the bytes decide
	if encoding, err := htmlindex.Get(parameters["charset"]); err == nil {
		body, _ = encoding.NewDecoder().Bytes(body) // it replaces what it cannot decode
	}
	text := strings.TrimPrefix(string(body), "\uFEFF")
	switch {
	case code/100 == 4:
		report := "Error: the endpoint answered " + status + ".\n" + e.Secrets.Reports.Text(text)
		return tool.Mistake("%s", strings.TrimSpace(report)), nil
	case len(body) == 0:
		return tool.Text(status), nil
	case utf8.Valid(body):
		return tool.Text(text), nil
	case strings.HasPrefix(kind, "image/"):
		content, err := jsontext.Marshal([]map[string]any{{"type": "image", "base64": body, "mime_type": kind}})
		return tool.Result{Content: content}, err
	}
	const format = "Error: the endpoint answered %s, but with %d bytes that are neither text nor an image."
	return tool.Mistake(format, status, len(body)), nil
}

// concernsModel reports whether a status is a success, or a refusal that other arguments might avoid.
func concernsModel(code int) bool {
	switch code {
	case http.StatusUnauthorized, http.StatusProxyAuthRequired, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return false
	}
	return code/100 == 2 || code/100 == 4
}
