package modelapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
)

// Trouble is the kind of an error that a provider reports.
type Trouble int

// The kinds. An Ordinary error is judged by its HTTP status.
const (
	Ordinary Trouble = iota
	RateLimit
	Overflow
	Lasting
)

var errSilent = errors.New("nothing came within the idle timeout")

// ProviderError is a failure in the provider's own words, with keys hidden.
type ProviderError struct {
	Status int
	// Message is whole, and Param is the part of the request that it is about, if the provider says so.
	Message, Param string
}

func (e *ProviderError) Error() string {
	if e.Status == http.StatusOK {
		return fmt.Sprintf("%.1000s", e.Message)
	}
	return fmt.Sprintf("status %d: %.1000s", e.Status, e.Message)
}

// Call is one request. Give the SDK its context and Watch, and have it fill in Response.
type Call struct {
	Response *http.Response
	endpoint *Endpoint
	ctx      context.Context
	cancel   context.CancelCauseFunc
	idle     *time.Timer
	body     *watchedBody
}

// mostErrorBytes is how much of a body is read for an error.
const mostErrorBytes = 64 << 10

// watchedBody keeps the start of what is read from it.
type watchedBody struct {
	io.ReadCloser
	start []byte
}

func (b *watchedBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	b.start = append(b.start, into[:min(n, mostErrorBytes-len(b.start))]...)
	return n, err
}

// Watch is middleware for an SDK. Some gateways answer with the status 200 and an error in place of a stream,
// which the SDKs read as a stream without events.
func (c *Call) Watch(request *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	response, err := next(request)
	if err == nil {
		c.body = &watchedBody{ReadCloser: response.Body}
		response.Body = c.body
	}
	return response, err
}

// gotError reports whether the whole body is an error, as JSON.
func (c *Call) gotError() bool {
	if c.body == nil || !gjson.ValidBytes(c.body.start) {
		return false
	}
	whole := gjson.ParseBytes(c.body.start)
	return whole.Get("error").Type != gjson.Null || whole.Get("0.error").Exists() || whole.Get("message").Str != ""
}

// Begin starts the idle timeout. The call must be ended.
func (e *Endpoint) Begin(ctx context.Context) (context.Context, *Call) {
	c := &Call{endpoint: e}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	c.idle = time.AfterFunc(e.IdleTimeout, func() { c.cancel(errSilent) })
	return c.ctx, c
}

// Heard restarts the idle timeout.
func (c *Call) Heard() { c.idle.Reset(c.endpoint.IdleTimeout) }

// End frees the call's timer and connection.
func (c *Call) End() {
	c.idle.Stop()
	c.cancel(nil)
}

// Failure explains a stream that did not reach its end. err is the SDK's, and may be nil. event is
// the error that came inside the stream, if one did.
func (c *Call) Failure(err error, event string) error {
	hide := c.endpoint.secrets.Error
	switch cause := context.Cause(c.ctx); {
	case errors.Is(cause, errSilent):
		err = fmt.Errorf("%w: %w of %s", agent.ErrBrokenStream, cause, c.endpoint.IdleTimeout)
	case cause != nil:
		return cause
	case c.Response == nil || c.Response.StatusCode/100 == 3:
		err = hide(cmp.Or(err, errors.New("no answer")))
	case c.Response.StatusCode >= http.StatusBadRequest:
		body, _ := io.ReadAll(io.LimitReader(c.Response.Body, mostErrorBytes)) // the status says enough without it
		err = c.reported(string(body))
	case event != "":
		err = c.reported(event)
	case c.gotError():
		err = c.reported(string(c.body.start))
	case err != nil:
		err = fmt.Errorf("%w: %w", agent.ErrBrokenStream, hide(err))
	case !streamType.MatchString(c.Response.Header.Get("Content-Type")):
		err = fmt.Errorf("%w: the server sent no event stream; check the base URL", agent.ErrBrokenStream)
	default:
		err = agent.ErrBrokenStream
	}
	return fmt.Errorf("%s: %w", c.endpoint.Name(), err)
}

var (
	streamType = regexp.MustCompile(`^(text/event-stream|application/x-ndjson)`)
	word       = regexp.MustCompile(`[\w*.…-]+`)
)

// hide also takes out the parts of a key, which providers quote when they refuse it.
func (c *Call) hide(text string) string {
	const (
		start = 8
		end   = 4
	)
	key := c.endpoint.Key
	status := c.Response.StatusCode
	refused := status == http.StatusUnauthorized || status == http.StatusForbidden
	return word.ReplaceAllStringFunc(c.endpoint.secrets.Text(text), func(found string) string {
		switch {
		case refused && strings.Contains(found, "***"):
		case len(key) >= start && strings.Contains(found, key[:start]):
		case refused && key != "" && strings.Contains(found, key[max(len(key)-end, 0):]):
		default:
			return found
		}
		return "[hidden]"
	})
}

func (c *Call) reported(body string) error {
	status := c.Response.StatusCode
	detail := gjson.Parse(body)
	if detail.IsArray() { // as Gemini's errors are
		detail = detail.Get("0")
	}
	if inner := detail.Get("error"); inner.Exists() {
		detail = inner
	}
	said := cmp.Or(detail.Get("message").Str, detail.Str, strings.TrimSpace(body))
	if behind := detail.Get("metadata.raw").String(); behind != "" { // from the provider behind OpenRouter
		said += ": " + behind
	}
	err := &ProviderError{Status: status, Message: c.hide(said), Param: c.hide(detail.Get("param").Str)}
	switch trouble := c.endpoint.Sort(status, detail); {
	case status == http.StatusUnauthorized:
		return graph.Permanent(fmt.Errorf("the key was refused; check %s: %w", c.endpoint.KeyVariable, err))
	case trouble == Overflow:
		return graph.Permanent(fmt.Errorf("%w: %w", agent.ErrContextOverflow, err))
	case trouble == Lasting:
		return graph.Permanent(err)
	case trouble == RateLimit || status == http.StatusTooManyRequests:
		return &agent.RateLimitError{RetryAfter: retryAfter(c.Response.Header), Err: err}
	case status == http.StatusOK:
		return fmt.Errorf("%w: %w", agent.ErrBrokenStream, err)
	case status == http.StatusRequestTimeout || status == http.StatusConflict:
		return err
	case status < http.StatusInternalServerError:
		return graph.Permanent(err)
	}
	return err
}

func retryAfter(header http.Header) time.Duration {
	const day = 24 * time.Hour
	for _, form := range []struct {
		name string
		unit time.Duration
	}{{"Retry-After-Ms", time.Millisecond}, {"Retry-After", time.Second}} {
		if count, err := strconv.ParseFloat(header.Get(form.name), 64); err == nil && count >= 0 {
			return time.Duration(min(count*float64(form.unit), float64(day)))
		}
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(0, min(time.Until(at), day))
	}
	return 0
}
