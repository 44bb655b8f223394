package toolfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stepmesh/stepmesh/tool"
)

// hostOn loads one HTTP tool, whose URL starts with that of a server.
func hostOn(
	t *testing.T, handler http.HandlerFunc, rest string,
) (func(args string) (tool.Result, error), *httptest.Server) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	file, err := load(t, "http:\n  t:\n    headers: {X-Key: '${API_TOKEN}'}\n    url: "+
		server.URL+strings.ReplaceAll(rest, "\n", "\n    "))
	if err != nil {
		t.Fatal(err)
	}
	return func(args string) (tool.Result, error) {
		return file.Tools[0].Call(t.Context(), json.RawMessage(args))
	}, server
}

func mirror(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %s %s %s", r.Method, r.RequestURI, r.Header.Get("X-Key"), body)
}

func TestArgumentsBecomeARequest(t *testing.T) {
	const open = "\nschema: {properties: {id: {}, v: {}}, additionalProperties: true}"
	for _, c := range []struct{ rest, args, want string }{
		{"/orders/{id}", `{"id":"a b?c#d@e&é%"}`, "GET /orders/a%20b%3Fc%23d@e&%C3%A9%25 [hidden] "},
		{
			"/a%2Fb/{id}.json?fixed=1" + open,
			`{"id":12345678901234567890,"v":["x&fixed=2",1.50],"none":null}`,
			"GET /a%2Fb/12345678901234567890.json?fixed=1&v=x%26fixed%3D2&v=1.50 [hidden] ",
		},
		{
			"/{id}\nmethod: post\nquery: [v]" + open,
			`{"z":1e2,"id":"a","v":true,"X-Key":"mine"}`,
			`POST /a?v=true [hidden] {"z":1e2,"X-Key":"mine"}`,
		},
		{"/{id}?fixed=1" + open, `{"id":"a","fixed":2}`, "Error: invalid arguments for t: fixed is fixed"},
		{"/{id}", `{"id":"a","_method":"DELETE"}`, "Error: invalid arguments for t"},
		{"/{id}" + open, `{}`, "Error: invalid arguments for t: id must be"},
	} {
		call, _ := hostOn(t, mirror, c.rest)
		result, err := call(c.args)
		if err != nil || !strings.HasPrefix(result.Text(), c.want) ||
			result.IsError != strings.HasPrefix(c.want, "Error") {
			t.Errorf("%s with %s gave %s, %v", c.rest, c.args, result.Text(), err)
		}
	}
}

func TestArgumentsStayInTheirSegment(t *testing.T) {
	call, _ := hostOn(t, func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("%s was requested", r.RequestURI)
	}, "/orders/{id}/items")
	for _, id := range []string{
		"", ".", "..", "../admin", "a/b", `..\x`, "%2E%2e", "a%2Fb", "..;x", "a\r\nHost: x", "\x00",
	} {
		args, _ := json.Marshal(map[string]string{"id": id})
		if result, err := call(string(args)); err != nil || !result.IsError {
			t.Errorf("%q gave %s, %v", id, result.Text(), err)
		}
	}
}

func TestAnswers(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a redirect to another origin was followed")
	}))
	defer elsewhere.Close()
	var drops atomic.Int32
	call, server := hostOn(t, func(w http.ResponseWriter, r *http.Request) {
		switch what := r.URL.Path[1:]; what {
		case "away":
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		case "near":
			http.Redirect(w, r, "/200", http.StatusFound)
		case "endless":
			for r.Context().Err() == nil {
				fmt.Fprint(w, strings.Repeat("x", 1000))
			}
		case "latin":
			w.Header().Set("Content-Type", "text/plain; charset=iso-8859-1")
			fmt.Fprint(w, "caf\xe9")
		case "image":
			fmt.Fprint(w, "\x89PNG\r\n\x1a\n")
		case "drop":
			drops.Add(1)
			panic(http.ErrAbortHandler)
		default:
			status, _ := strconv.Atoi(what)
			w.WriteHeader(status)
			fmt.Fprint(w, "said ", token)
		}
	}, "/{what}?key=${API_TOKEN}\nunsafe_to_repeat: true\nmax_response: 1KiB")
	check := func(what, want string) {
		result, err := call(`{"what":"` + what + `"}`)
		got := string(result.Content)
		switch {
		case errors.Is(err, tool.ErrOutcomeUnknown):
			got = "unknown: " + err.Error()
		case err != nil:
			got = "fault: " + err.Error()
		case result.IsError:
			got = "mistake: " + result.Text()
		}
		if !strings.HasPrefix(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("%s gave %s", what, got)
		}
	}
	for what, want := range map[string]string{
		"200": `"said [hidden]"`, "204": `"204 No Content"`, "near": `"said [hidden]"`, "latin": `"café"`,
		"image":   `[{"base64":"iVBORw0KGgo=","mime_type":"image/png","type":"image"}]`,
		"404":     "mistake: Error: the endpoint answered 404 Not Found.\nsaid [hidden]",
		"endless": "mistake: Error: the endpoint answered 200 OK, but with more than the limit of 1.0 KiB",
		"401":     "fault: the endpoint answered 401", "429": "fault: the endpoint answered 429", "503": "fault: ",
		"500": "unknown: the endpoint answered 500", "away": "unknown: the server points to another host",
	} {
		check(what, want)
	}
	check("200", `"said`)
	check("drop", "unknown: ")
	if drops.Load() != 1 {
		t.Errorf("an unsafe request was sent %d times", drops.Load())
	}
	server.Close()
	check("200", "fault: dial tcp")
}
