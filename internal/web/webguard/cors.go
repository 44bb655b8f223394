package webguard

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Policy lets pages from some origins call the port. In each list, Any stands for all.
type Policy struct {
	Origins []string
	// Pattern, unless it is nil, matches further origins.
	Pattern *regexp.Regexp
	// Methods and Headers limit what a page may send, unless they are empty.
	Methods, Headers []string
	// Exposed are the headers that a page may read, besides those that clients need.
	Exposed []string
	// Credentials lets a page send its cookies.
	Credentials bool
	// MaxAge is for how many seconds a browser may go by a preflight. 0 means 600.
	MaxAge uint32
}

const defaultMaxAge = 600

var (
	allMethods     = []string{"GET", "POST", "PUT", "PATCH", "DELETE"}
	clientsHeaders = []string{"authorization", "content-type", "last-event-id", "prefer", "x-api-key"}
	exposedHeaders = []string{"Content-Location", "Location", "X-Pagination-Next", "X-Pagination-Total", "Retry-After"}
)

// policy returns the one that trusts a request's origin, or nil.
func (g *Guard) policy(r *http.Request, policyFor func(*http.Request) *Policy) *Policy {
	origin := r.Header.Get("Origin")
	if origin == "" {
		return nil
	}
	if policyFor != nil {
		if found := policyFor(r); found.trusts(origin) {
			return found
		}
	}
	if own := (&Policy{Origins: g.config.Origins}); own.trusts(origin) {
		return own
	}
	return nil
}

func (p *Policy) trusts(origin string) bool {
	if p == nil {
		return false
	}
	return slices.Contains(p.Origins, origin) || slices.Contains(p.Origins, Any) || p.Pattern != nil &&
		p.Pattern.MatchString(origin)
}

func (p *Policy) allow(header http.Header, origin string) {
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", strings.Join(slices.Concat(exposedHeaders, p.Exposed), ", "))
	if p.Credentials {
		header.Set("Access-Control-Allow-Credentials", "true")
	}
}

func unlimited(list []string) bool { return len(list) == 0 || slices.Contains(list, Any) }

// answerPreflight lets a page send any header unless some are named, since clients can be given their own.
func (p *Policy) answerPreflight(w http.ResponseWriter, r *http.Request) {
	methods := p.Methods
	headers := append([]string{"content-type"}, p.Headers...)
	if unlimited(p.Methods) {
		methods = allMethods
	}
	if unlimited(p.Headers) {
		headers = slices.Concat(clientsHeaders, r.Header.Values("Access-Control-Request-Headers"))
	}
	w.Header().Add("Vary", "Access-Control-Request-Headers")
	w.Header().Set("Access-Control-Allow-Methods", strings.Join(methods, ", "))
	w.Header().Set("Access-Control-Allow-Headers", strings.Join(headers, ", "))
	w.Header().Set("Access-Control-Max-Age", strconv.FormatUint(uint64(cmp.Or(p.MaxAge, defaultMaxAge)), 10))
	w.WriteHeader(http.StatusNoContent)
}
