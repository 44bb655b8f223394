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

// Client sends headers with every request, and refuses to leave an origin, so that no redirect
// carries them elsewhere. wrap, unless nil, sees each response.
func Client(origin *url.URL, headers map[string]string, keepAlive bool, wrap func(*http.Response)) *http.Client {
	base := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: idleConnections, DisableKeepAlives: !keepAlive}
	return &http.Client{Transport: &confined{base, origin, headers, wrap}}
}

type confined struct {
	*http.Transport
	origin  *url.URL
	headers map[string]string
	wrap    func(*http.Response)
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
	request = request.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { delivery.possible.Store(true) }}))
	for name, value := range c.headers {
		if request.Header.Set(name, value); strings.EqualFold(name, "Host") {
			request.Host = value
		}
	}
	response, err := c.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 == 4 || response.StatusCode == http.StatusServiceUnavailable {
		delivery.possible.Store(false)
		delivery.busy.Store(response.StatusCode == http.StatusTooManyRequests || response.StatusCode == http.StatusServiceUnavailable)
	}
	if c.wrap != nil {
		c.wrap(response)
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
