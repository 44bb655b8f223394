package cli

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	webhookKeyBytes = 32
	// maxSecretFile is far more than any secret takes.
	maxSecretFile = 4096
)

//nolint:lll // a struct tag cannot be broken
type webhooksCommand struct {
	List   webhooksListCommand   `cmd:"" default:"withargs" help:"List the calls of runs' webhooks, newest first. This is the default."`
	Resend webhooksResendCommand `cmd:"" help:"Have a delivery start its tries again, at once."`
	Secret webhooksSecretCommand `cmd:"" help:"Show or replace the key that signs the namespace's webhooks."`
}

//nolint:lll // a struct tag cannot be broken
type webhooksListCommand struct {
	Thread string  `placeholder:"ID" help:"Only this thread's deliveries."`
	Status *string `enum:"pending,delivered,failed" placeholder:"STATUS" help:"Only those that are pending, delivered or failed."`
	limitFlag
}

func (c *webhooksListCommand) Run(ctx context.Context, s *session) error {
	query := client.DeliveryQuery{Thread: c.Thread}
	if c.Status != nil {
		query.Status = named[pb.DeliveryStatus](*c.Status)
	}
	list := listing[*pb.Delivery]{
		noun:   "such deliveries",
		header: []string{"DELIVERY", "STATUS", "THREAD", "TO", "TRIES", "CREATED", "NEXT TRY", "LAST FAILURE"},
		row:    deliveryRow,
	}
	return list.print(s, s.mesh.Deliveries(ctx, query), c.Limit)
}

func deliveryRow(d *pb.Delivery) []string {
	return []string{
		d.GetId(), nameOf(d.GetStatus()), d.GetThreadId(), d.GetOrigin(), fmt.Sprint(d.GetTries()),
		when(d.GetCreatedAt()), when(d.GetNextTryAt()), brief(d.GetLastFailure()),
	}
}

type webhooksResendCommand struct {
	Deliveries []string `arg:"" name:"delivery" help:"The deliveries' ids."`
}

func (c *webhooksResendCommand) Run(ctx context.Context, s *session) error {
	for _, id := range c.Deliveries {
		delivery, err := s.mesh.Resend(ctx, id)
		if err != nil {
			return err
		}
		s.confirm(delivery, "Delivery %s is being sent again.", id)
	}
	return nil
}

//nolint:lll // a struct tag cannot be broken
type webhooksSecretCommand struct {
	Rotate   bool   `xor:"source" help:"Replace it with a new random one, and show that."`
	FromFile string `xor:"source" placeholder:"FILE" help:"Replace it with the one in this file, or with - on standard input."`
}

func (c *webhooksSecretCommand) Run(ctx context.Context, s *session) error {
	if c.FromFile != "" {
		return c.setFromFile(ctx, s)
	}
	if c.Rotate {
		key := make([]byte, webhookKeyBytes)
		rand.Read(key)
		if err := s.mesh.SetWebhookSecret(ctx, "whsec_"+base64.StdEncoding.EncodeToString(key)); err != nil {
			return err
		}
		s.note("For a day, webhooks are signed with the old secret too.")
	}
	secret, err := s.mesh.WebhookSecret(ctx)
	if err == nil {
		s.confirm(map[string]any{"secret": secret}, "%s", secret)
	}
	return err
}

func (c *webhooksSecretCommand) setFromFile(ctx context.Context, s *session) error {
	source := s.stdin
	if c.FromFile != "-" {
		file, err := os.Open(c.FromFile)
		if err != nil {
			return usagef("--from-file: %v", err)
		}
		defer file.Close()
		source = file
	}
	decoded := transform.NewReader(source, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, maxSecretFile))
	if err != nil {
		return usagef("--from-file: %v", err)
	}
	if err := s.mesh.SetWebhookSecret(ctx, strings.TrimSpace(string(text))); err != nil {
		return err
	}
	s.confirm(map[string]any{"set": true}, "The secret is set. For a day, webhooks are signed with the old one too.")
	return nil
}
