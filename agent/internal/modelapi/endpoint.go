// Package modelapi is what the clients of model providers share: settings, limits, and the sorting
// of failures into the errors of package agent.
package modelapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/access/secret"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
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

// Endpoint is a provider's API. Set its fields, and call Prepare.
type Endpoint struct {
	Profile agent.Profile
	// Variables starts the names of the environment variables, as in OPENAI_API_KEY.
	Variables string
	// HomeURL is the maker's own service, which needs a key.
	HomeURL, BaseURL, Key string
	Retries               int
	IdleTimeout           time.Duration
	Client                *http.Client
	Params                map[string]any
	// Sort reads the provider's error object. The status is 200 for an error inside a stream.
	Sort func(status int, detail gjson.Result) Trouble

	secrets secret.Filter
}

const defaultRetries = 2

var errSilent = errors.New("nothing came within the idle timeout")

// Prepare fills in defaults from the environment, and checks the settings.
func (e *Endpoint) Prepare() error {
	e.BaseURL = cmp.Or(e.BaseURL, os.Getenv(e.Variables+"_BASE_URL"), e.HomeURL)
	e.Key = strings.TrimSpace(cmp.Or(e.Key, os.Getenv(e.Variables+"_API_KEY")))
	switch {
	case e.Retries == 0:
		e.Retries = defaultRetries
	case e.Retries < 0:
		e.Retries = 0
	}
	e.IdleTimeout = cmp.Or(e.IdleTimeout, 10*time.Minute)
	base, err := url.Parse(e.BaseURL)
	switch provider := e.Profile.Provider; {
	case e.Profile.Name == "":
		return fmt.Errorf("%s: the Model has no name", provider)
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return fmt.Errorf("%s: the BaseURL (%s_BASE_URL) must be an http or https URL, such as %s",
			provider, e.Variables, e.HomeURL)
	case e.Key == "" && strings.TrimRight(e.BaseURL, "/") == e.HomeURL:
		return fmt.Errorf("%s: set %s_API_KEY, or %[2]s_BASE_URL for a server that needs no key", provider, e.Variables)
	case strings.ContainsFunc(e.Key, unicode.IsControl):
		return fmt.Errorf("%s: the APIKey (%s_API_KEY) holds a control character", provider, e.Variables)
	case e.IdleTimeout < 0 || e.Profile.ContextWindow < 0:
		return fmt.Errorf("%s: the IdleTimeout and the ContextWindow must not be negative", provider)
	}
	if _, err := jsontext.Marshal(e.Params); err != nil {
		return fmt.Errorf("%s: the Params cannot be encoded: %w", e.Profile.Provider, err)
	}
	password, _ := base.User.Password()
	e.secrets = secret.NewFilter(e.Key, password)
	client := *cmp.Or(e.Client, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error {
		return errors.New("the server redirects, which would pass the key on; correct the base URL")
	}
	e.Client = &client
	return nil
}

// Call is one request. Give the SDK its context, and have it fill in Response.
type Call struct {
	Response *http.Response
	endpoint *Endpoint
	ctx      context.Context
	cancel   context.CancelCauseFunc
	idle     *time.Timer
}

// Begin starts the idle timeout. The call must be ended.
func (e *Endpoint) Begin(ctx context.Context) (context.Context, *Call) {
	c := &Call{endpoint: e}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	c.idle = time.AfterFunc(e.IdleTimeout, func() { c.cancel(errSilent) })
	return c.ctx, c
}

// Body encodes a request with the user's parameters, which win. A nil parameter removes its key,
// and one that is an object adds to the request's own.
func (e *Endpoint) Body(body Object) ([]byte, error) {
	for key, value := range e.Params {
		own, _ := body[key].(Object)
		if more, ok := value.(Object); ok && own != nil {
			maps.Copy(own, more)
		} else {
			body[key] = value
		}
	}
	maps.DeleteFunc(body, func(_ string, value any) bool { return value == nil })
	text, err := jsontext.Marshal(body)
	return text, graph.Permanent(err)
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
		body, _ := io.ReadAll(io.LimitReader(c.Response.Body, 64<<10)) // the status says enough without it
		err = c.reported(string(body))
	case event != "":
		err = c.reported(event)
	case err != nil:
		err = fmt.Errorf("%w: %w", agent.ErrBrokenStream, hide(err))
	case !strings.HasPrefix(c.Response.Header.Get("Content-Type"), "text/event-stream"):
		err = fmt.Errorf("%w: the server sent no event stream; check the base URL", agent.ErrBrokenStream)
	default:
		err = agent.ErrBrokenStream
	}
	return fmt.Errorf("%s:%s: %w", c.endpoint.Profile.Provider, c.endpoint.Profile.Name, err)
}

func (c *Call) reported(body string) error {
	status := c.Response.StatusCode
	detail := gjson.Parse(body)
	if inner := detail.Get("error"); inner.Exists() {
		detail = inner
	}
	said := c.endpoint.secrets.Text(cmp.Or(detail.Get("message").Str, detail.Str, strings.TrimSpace(body)))
	if status == http.StatusUnauthorized {
		// Providers quote parts of a wrong key, which no filter would know.
		said = "the key was refused; check " + c.endpoint.Variables + "_API_KEY"
	}
	if status != http.StatusOK {
		said = fmt.Sprintf("status %d: %s", status, said)
	}
	err := fmt.Errorf("%.1000s", said)
	switch trouble := c.endpoint.Sort(status, detail); {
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
