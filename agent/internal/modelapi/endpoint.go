// Package modelapi is what the clients of model providers share: settings, the reading of messages, the
// adapting of requests, and the sorting of failures into the errors of package agent.
package modelapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/access/secret"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// Object is part of a request's JSON. Schemas and arguments go into it as text, so that their key
// order and numbers reach the model unchanged.
type Object = map[string]any

// Endpoint is a provider's API. Set its fields, and call Prepare.
type Endpoint struct {
	Profile agent.Profile
	// KeyVariable and URLVariable name the environment variables that stand in for Key and BaseURL.
	KeyVariable, URLVariable string
	// HomeURL is the default BaseURL. It needs a key if it is an https URL.
	HomeURL, BaseURL, Key string
	Retries               int
	IdleTimeout           time.Duration
	Client                *http.Client
	Params                map[string]any
	// Sort reads the provider's error object. The status is 200 for an error inside a stream.
	Sort func(status int, detail gjson.Result) Trouble

	// Base and Query are the parts of BaseURL, which Prepare fills in.
	Base  *url.URL
	Query url.Values

	secrets secret.Filter
	// neverForced and oddSchemas are what the provider has refused before. The keys of oddSchemas are digests.
	neverForced atomic.Bool
	oddSchemas  sync.Map
}

const defaultRetries = 2

// Prepare fills in defaults from the environment, and checks the settings.
func (e *Endpoint) Prepare() error {
	e.BaseURL = strings.TrimSpace(cmp.Or(e.BaseURL, os.Getenv(e.URLVariable), e.HomeURL))
	e.Key = strings.TrimSpace(cmp.Or(e.Key, os.Getenv(e.KeyVariable)))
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
		return fmt.Errorf("%s: the BaseURL (%s) must be an http or https URL, such as %s",
			provider, e.URLVariable, cmp.Or(e.HomeURL, "https://example.com"))
	case e.Key == "" && base.Scheme == "https" && strings.TrimRight(e.BaseURL, "/") == e.HomeURL:
		return fmt.Errorf("%s: set %s, or %s for a server that needs no key", provider, e.KeyVariable, e.URLVariable)
	case strings.ContainsFunc(e.Key, unicode.IsControl):
		return fmt.Errorf("%s: the APIKey (%s) holds a control character", provider, e.KeyVariable)
	case e.IdleTimeout < 0 || e.Profile.ContextWindow < 0:
		return fmt.Errorf("%s: the IdleTimeout and the ContextWindow must not be negative", provider)
	}
	if _, err := jsontext.Marshal(e.Params); err != nil {
		return fmt.Errorf("%s: the Params cannot be encoded: %w", e.Profile.Provider, err)
	}
	e.Query = base.Query()
	base.RawQuery = ""
	base.Path = strings.TrimRight(base.Path, "/")
	e.Base = base
	password, _ := base.User.Password()
	secrets := []string{e.Key, password}
	for name, values := range e.Query {
		if name != "api-version" {
			secrets = append(secrets, values...)
		}
	}
	e.secrets = secret.NewFilter(secrets...)
	client := *cmp.Or(e.Client, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error {
		return errors.New("the server redirects, which would pass the key on; correct the base URL")
	}
	e.Client = &client
	return nil
}

// Name is the model's, after its provider's.
func (e *Endpoint) Name() string { return e.Profile.Provider + ":" + e.Profile.Name }

// Merge lays a user's parameters over a request. A nil parameter removes its key. One that is an
// object adds to the request's own, as do the lists "tools" and "include".
func Merge(body Object, params map[string]any) {
	for key, value := range params {
		own, _ := body[key].(Object)
		more, isObject := value.(Object)
		switch {
		case value == nil:
			delete(body, key)
		case isObject && own != nil:
			maps.Copy(own, more)
		case key == "tools" || key == "include":
			items := append(jsontext.Items(JSON(body[key])), jsontext.Items(JSON(value))...)
			body[key] = json.RawMessage(jsontext.List(items))
		default:
			body[key] = value
		}
	}
}

// Encode gives a request's text.
func Encode(body Object) ([]byte, error) {
	text, err := jsontext.Marshal(body)
	return text, graph.Permanent(err)
}

// JSON encodes a value that holds only strings, numbers and JSON that has been checked.
func JSON(v any) json.RawMessage {
	text, _ := jsontext.Marshal(v)
	return text
}
