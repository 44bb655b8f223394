package hookhost

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"strings"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// WireHeaders lists headers for the wire.
func WireHeaders(header http.Header) []*pb.HttpHeader {
	var wire []*pb.HttpHeader
	for name, values := range header {
		for _, value := range values {
			wire = append(wire, &pb.HttpHeader{Name: strings.ToLower(name), Value: []byte(value)})
		}
	}
	return wire
}

// HeaderOf gathers headers from the wire.
func HeaderOf(wire []*pb.HttpHeader) http.Header {
	header := http.Header{}
	for _, field := range wire {
		header.Add(field.GetName(), string(field.GetValue()))
	}
	return header
}

// RequestOf makes the request that a server would have received.
func RequestOf(ctx context.Context, wire *pb.HttpRequest) (*http.Request, error) {
	target, err := url.ParseRequestURI(wire.GetTarget())
	if err != nil {
		return nil, err
	}
	r, err := http.NewRequestWithContext(ctx, wire.GetMethod(), "/", bytes.NewReader(wire.GetBody()))
	if err != nil {
		return nil, err
	}
	r.URL = target
	r.RemoteAddr = wire.GetRemoteAddress()
	r.Header = HeaderOf(wire.GetHeaders())
	r.Host = r.Header.Get("Host")
	r.Header.Del("Host")
	return r, nil
}
