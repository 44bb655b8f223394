package cli

import (
	"log/slog"

	"github.com/stepmesh/stepmesh/internal/transport/tickets"
)

//nolint:lll // a struct tag cannot be broken
type natsFlags struct {
	NATSCredsFile readableFile `name:"nats-creds-file" placeholder:"FILE" help:"A NATS credentials file."`
	NATSCAFile    readableFile `name:"nats-ca-file" placeholder:"FILE" help:"The authorities to trust for NATS."`
	NATSCertFile  readableFile `name:"nats-cert-file" placeholder:"FILE" and:"nats-certificate" help:"A client certificate for NATS."`
	NATSKeyFile   readableFile `name:"nats-key-file" placeholder:"FILE" and:"nats-certificate" help:"That certificate's key."`
}

func (f natsFlags) server(url string) tickets.Server {
	return tickets.Server{
		URL:       url,
		CredsFile: string(f.NATSCredsFile),
		CAFile:    string(f.NATSCAFile),
		CertFile:  string(f.NATSCertFile),
		KeyFile:   string(f.NATSKeyFile),
	}
}

// checkNATS finds settings that can never work. A server that is away is no error.
func checkNATS(server tickets.Server) error {
	if server.URL == "" {
		return nil
	}
	probe, err := tickets.NewPublisher(server, slog.New(slog.DiscardHandler))
	if err != nil {
		return usagef("--nats: %v", err)
	}
	probe.Close()
	return nil
}
