package webhooks

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"strings"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	secretPrefix = "whsec_"
	// These are the sizes that Standard Webhooks allows.
	shortestKey, longestKey = 24, 64
	// formerSecretLasts gives receivers the time to learn a new one.
	formerSecretLasts = 24 * time.Hour
)

// Secret gives the one that signs a namespace's webhooks.
func (s *Sender) Secret(ctx context.Context, namespace string) (string, error) {
	secrets, err := s.secrets(ctx, namespace)
	return secrets.GetCurrent(), err
}

// secrets makes the first, if there is none.
func (s *Sender) secrets(ctx context.Context, namespace string) (*recordpb.WebhookSecrets, error) {
	return s.editSecrets(ctx, namespace, func(stored *recordpb.WebhookSecrets) *recordpb.WebhookSecrets {
		if stored != nil {
			return stored
		}
		key := make([]byte, 32)
		rand.Read(key)
		return &recordpb.WebhookSecrets{Current: secretPrefix + base64.StdEncoding.EncodeToString(key)}
	})
}

func checkSecret(secret string) error {
	encoded, hasPrefix := strings.CutPrefix(secret, secretPrefix)
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !hasPrefix || err != nil || len(key) < shortestKey || len(key) > longestKey {
		return fault.New(fault.InvalidArgument,
			"a webhook secret is %s and then %d to %d bytes in base64", secretPrefix, shortestKey, longestKey)
	}
	return nil
}

// SetSecret replaces the one that signs a namespace's webhooks.
func (s *Sender) SetSecret(ctx context.Context, namespace, secret string) error {
	if err := checkSecret(secret); err != nil {
		return err
	}
	_, err := s.editSecrets(ctx, namespace, func(stored *recordpb.WebhookSecrets) *recordpb.WebhookSecrets {
		if stored.GetCurrent() == secret {
			return stored
		}
		until := records.Later(s.DB.Now(), formerSecretLasts)
		return &recordpb.WebhookSecrets{Current: secret, Former: stored.GetCurrent(), FormerUntil: until}
	})
	return err
}

// editSecrets stores what change returns, unless that is what it was given.
func (s *Sender) editSecrets(
	ctx context.Context, namespace string, change func(*recordpb.WebhookSecrets) *recordpb.WebhookSecrets,
) (*recordpb.WebhookSecrets, error) {
	shard := records.NamespaceShard(namespace)
	for {
		read, err := s.DB.Get(ctx, shard, records.DeliveryTable, records.WebhookSecretKey)
		stored, err := records.First[recordpb.WebhookSecrets](read, err)
		if err != nil {
			return nil, err
		}
		next := change(stored)
		if next == stored {
			return stored, nil
		}
		guard := records.Guard(records.DeliveryTable, records.WebhookSecretKey, read, records.Encode(next))
		err = s.DB.Commit(ctx, shard, &pb.Commit{Guard: guard, Urgent: true})
		if !errors.Is(err, records.ErrRefused) {
			return next, err
		}
	}
}

// sign gives the header `webhook-signature`.
func (s *Sender) sign(secrets *recordpb.WebhookSecrets, id string, at time.Time, payload []byte) (string, error) {
	inForce := []string{secrets.GetCurrent()}
	if secrets.GetFormer() != "" && s.DB.Now().UnixNano() < secrets.GetFormerUntil() {
		inForce = append(inForce, secrets.GetFormer())
	}
	var signatures []string
	for _, secret := range inForce {
		signer, err := standard.NewWebhook(secret)
		if err != nil {
			return "", err
		}
		signature, err := signer.Sign(id, at, payload)
		if err != nil {
			return "", err
		}
		signatures = append(signatures, signature)
	}
	return strings.Join(signatures, " "), nil
}
