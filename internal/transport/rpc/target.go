package rpc

import (
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
)

// DialAny is Dial for one address or a comma-separated list of them.
func DialAny(addresses string, extra ...grpc.DialOption) (*grpc.ClientConn, error) {
	if !strings.Contains(addresses, ",") {
		return Dial(addresses, extra...)
	}
	var state resolver.State
	for address := range strings.SplitSeq(addresses, ",") {
		address = strings.TrimSpace(address)
		endpoint := resolver.Endpoint{Addresses: []resolver.Address{{Addr: address, ServerName: address}}}
		state.Endpoints = append(state.Endpoints, endpoint)
	}
	list := manual.NewBuilderWithScheme("list")
	list.InitialState(state)
	return Dial("list:///stepmesh", append(extra, grpc.WithResolvers(list))...)
}
