// Package webguard keeps web pages on other sites from using an HTTP port, and stalled clients from holding it.
package webguard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Any stands for every origin, or every host name.
const Any = "*"

// Config says whom the port answers.
type Config struct {
	// Origins are the sites whose pages may call it, such as https://app.example.com.
	Origins []string
	// Hosts are the names, besides localhost, by which it may be reached when it has no tokens.
	Hosts []string
	// Tokens is set if requests need one. A page that has rebound its host name has none.
	Tokens bool
	// MaxBody is the largest request body, in bytes.
	MaxBody int64
	// Patience is how long a client may take to send its body, or to take a piece of a reply.
	// The default is 2 minutes.
	Patience time.Duration
}

// Guard is a checked Config.
type Guard struct {
	config      Config
	crossOrigin *http.CrossOriginProtection
}

var hostName = regexp.MustCompile(`^[a-z0-9_.-]+$`)

// New checks the settings. An error names the flag at fault.
func New(c Config) (*Guard, error) {
	g := &Guard{
		config:      Config{Tokens: c.Tokens, MaxBody: c.MaxBody, Patience: cmp.Or(c.Patience, 2*time.Minute)},
		crossOrigin: http.NewCrossOriginProtection(),
	}
	for _, given := range c.Origins {
		origin, err := cleanOrigin(given)
		if origin == Any && !c.Tokens {
			err = errors.New("it would let any page drive the mesh; name the origins, or give --auth-file")
		}
		if err != nil {
			return nil, fmt.Errorf("--cors-origins: %q: %w", given, err)
		}
		g.config.Origins = append(g.config.Origins, origin)
	}
	for _, given := range c.Hosts {
		host := cleanHost(strings.TrimSpace(given))
		if host != Any && !hostName.MatchString(host) {
			return nil, fmt.Errorf("--http-hosts: %q must be a host name, without a scheme or a port", given)
		}
		g.config.Hosts = append(g.config.Hosts, host)
	}
	return g, nil
}

// cleanOrigin writes an origin as browsers do.
func cleanOrigin(given string) (string, error) {
	origin := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(given)), "/")
	if origin == Any {
		return Any, nil
	}
	u, err := url.Parse(origin)
	if err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, Any) {
		return "", errors.New("an origin is a scheme, a host and perhaps a port, such as http://localhost:5173")
	}
	return strings.TrimSuffix(origin, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]), nil
}

func cleanHost(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

// isCrossOrigin judges every request as a POST, since the standard check lets all reads pass.
func (g *Guard) isCrossOrigin(r *http.Request) bool {
	asPost := &http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}
	return g.crossOrigin.Check(asPost) != nil
}

// Wrap puts the guard in front of a handler, and so in front of its tokens. policyFor, unless it is nil,
// may let in pages from further origins.
func (g *Guard) Wrap(next http.Handler, policyFor func(*http.Request) *Policy) http.Handler {
	return http.HandlerFunc(func(bare http.ResponseWriter, r *http.Request) {
		w := pace(bare, r, g.config.Patience)
		defer w.setDeadline() // the server has yet to send what is buffered
		w.Header().Set("X-Content-Type-Options", "nosniff")
		origin := r.Header.Get("Origin")
		policy := g.policy(r, policyFor)
		trusted := policy != nil
		w.Header().Add("Vary", "Origin")
		if trusted {
			policy.allow(w.Header(), origin)
		}
		preflight := r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != ""
		var foreign error
		if !trusted && (preflight || g.isCrossOrigin(r)) {
			foreign = fmt.Errorf("pages from %.255s may not call this port; "+
				"add the origin to --cors-origins, or to the project's CORS settings", cmp.Or(origin, "other sites"))
		}
		host := cleanHost((&url.URL{Host: r.Host}).Hostname())
		switch {
		case !g.answersTo(host):
			message := fmt.Sprintf("this port has no tokens, so it does not answer to the name %.255q; "+
				"use an IP address, or add the name to --http-hosts", host)
			Refuse(w, http.StatusForbidden, message)
		case foreign != nil && r.Method != http.MethodGet && r.Method != http.MethodHead:
			Refuse(w, http.StatusForbidden, foreign.Error())
		case preflight:
			policy.answerPreflight(w, r)
		case r.ContentLength > g.config.MaxBody:
			Refuse(w, http.StatusRequestEntityTooLarge, TooLarge(g.config.MaxBody))
		default:
			ctx := context.WithValue(r.Context(), foreignKey{}, foreign)
			r = r.WithContext(context.WithValue(ctx, maxBodyKey{}, g.config.MaxBody))
			r.Body = http.MaxBytesReader(bare, r.Body, g.config.MaxBody)
			next.ServeHTTP(w, r)
		}
	})
}

type (
	foreignKey struct{}
	maxBodyKey struct{}
)

// MaxBody is the limit of a request's body, for a handler that reads further messages from its connection.
func MaxBody(r *http.Request) int64 {
	limit, _ := r.Context().Value(maxBodyKey{}).(int64)
	return limit
}

// CheckChange is for a GET that changes something. Any page can send one, as an image or a link.
func CheckChange(r *http.Request) error {
	foreign, _ := r.Context().Value(foreignKey{}).(error)
	return foreign
}

// answersTo accepts the hosts that no stranger's DNS can point here.
func (g *Guard) answersTo(host string) bool {
	_, notIP := netip.ParseAddr(host)
	return g.config.Tokens || notIP == nil || host == "" || host == "localhost" ||
		strings.HasSuffix(host, ".localhost") ||
		slices.Contains(g.config.Hosts, host) || slices.Contains(g.config.Hosts, Any)
}

// TooLarge words the refusal of a body.
func TooLarge(limit int64) string {
	return fmt.Sprintf("the request's body is over the limit of %d bytes, which --max-bytes sets", limit)
}

// Refuse answers with an error, under both of the keys that LangGraph's clients look for.
func Refuse(w http.ResponseWriter, status int, message string) {
	SayWhenToRetry(w, status)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": message, "detail": message}) // the caller has gone
}

// SayWhenToRetry adds the header for a status that passes by itself.
func SayWhenToRetry(w http.ResponseWriter, status int) {
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
}
