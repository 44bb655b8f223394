package toolsvc_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/stepmesh/stepmesh/internal/testkit/examplemesh"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/tool"
	"github.com/stepmesh/stepmesh/toolsvc"
)

// A service hosts a tool, and any client or agent of the mesh can call it. A program that does nothing else calls Main.
func ExampleNew() {
	mesh := examplemesh.Start() // stands for `stepmesh dev`
	defer mesh.Stop()

	type Words struct {
		Text string `json:"text"`
	}
	shout := tool.New("shout", "Puts text in capitals.", func(_ context.Context, in Words) (string, error) {
		return strings.ToUpper(in.Text), nil
	})
	service, err := toolsvc.New(toolsvc.Config{Worker: nodeworker.Config{Address: mesh.Address}}, shout)
	if err != nil {
		panic(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	stopped := make(chan error)
	go func() { stopped <- service.Run(ctx) }()
	select {
	case <-service.Ready():
	case err := <-stopped:
		panic(err)
	}

	result, err := mesh.Client.CallTool(ctx, "shout", Words{Text: "hello"})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Text())

	stop()
	fmt.Println(<-stopped)
	// Output:
	// HELLO
	// <nil>
}
