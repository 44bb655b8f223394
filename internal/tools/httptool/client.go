package httptool

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
)

// ClientOptions change what a [Client] does.
type ClientOptions struct {
	// Headers go with every request.
	Headers map[string]string
	// NoKeepAlive gives each request a new connection.
	NoKeepAlive bool
	// OnResponse, unless nil, sees each response.
	OnResponse func(*http.Response)
}

// Client refuses to leave an origin, so that no redirect carries its headers elsewhere.
func Client(origin *url.URL, options ClientOptions) *http.Client {
	base := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     idleConnections,
		DisableKeepAlives:   options.NoKeepAlive,
	}
	return &http.Client{Transport: &confined{Transport: base, origin: origin, options: options}}
}

type confined struct {
	*http.Transport
	origin  *url.URL
	options ClientOptions
}

func (c *confined) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != c.origin.Scheme || !strings.EqualFold(request.URL.Host, c.origin.Host) {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, errors.New("the server points to another host, which is not followed")
	}
	ctx := request.Context()
	// Only the first request of a call tells of its delivery: the others follow up on it.
	delivery, _ := ctx.Value(deliveryKey{}).(*Delivery)
	if delivery == nil || delivery.Possible() {
		delivery = new(Delivery)
	}
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { delivery.possible.Store(true) }}
	request = request.Clone(httptrace.WithClientTrace(ctx, trace))
	for name, value := range c.options.Headers {
		request.Header.Set(name, value)
		if strings.EqualFold(name, "Host") {
			request.Host = value
		}
	}
	response, err := c.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	busy := response.StatusCode == http.StatusTooManyRequests || response.StatusCode == http.StatusServiceUnavailable
	if busy || response.StatusCode/100 == 4 {
		delivery.possible.Store(false)
		delivery.busy.Store(busy)
	}
	if c.options.OnResponse != nil {
		c.options.OnResponse(response)
	}
	return response, nil
}

// Delivery follows a request made through a [Client].
type Delivery struct{ possible, busy atomic.Bool }

type deliveryKey struct{}

// Track follows the request that is made with the returned context.
func Track(ctx context.Context) (context.Context, *Delivery) {
	d := new(Delivery)
	return context.WithValue(ctx, deliveryKey{}, d), d
}

// Possible reports whether the server may have acted: it was reached, and did not refuse.
func (d *Delivery) Possible() bool { return d.possible.Load() }

// Busy reports whether the server asked to be tried later.
func (d *Delivery) Busy() bool { return d.busy.Load() }
