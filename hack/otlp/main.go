// Command otlp is the OpenTelemetry Collector's OTLP receiver by itself, for tests. It listens for
// HTTP on the address that it is given, and prints each batch of spans as a line of JSON.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
)

func main() { log.Fatal(serve(context.Background(), os.Args[1])) }

func serve(ctx context.Context, address string) error {
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	err := confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": address}).Unmarshal(config)
	if err != nil {
		return err
	}
	printer, err := consumer.NewTraces(func(_ context.Context, batch ptrace.Traces) error {
		text, err := new(ptrace.JSONMarshaler).MarshalTraces(batch)
		fmt.Printf("%s\n", text)
		return err
	})
	if err != nil {
		return err
	}
	receiver, err := factory.CreateTraces(ctx, receivertest.NewNopSettings(factory.Type()), config, printer)
	if err == nil {
		err = receiver.Start(ctx, componenttest.NewNopHost())
	}
	if err != nil {
		return err
	}
	fmt.Println("listening")
	select {}
}
