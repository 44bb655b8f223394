package records

import (
	"context"
	"crypto/sha256"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// SettingsHash is never empty. Nil settings count as empty ones.
func SettingsHash(settings *recordpb.Settings) []byte {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(settings) // its text came from protobuf
	hash := sha256.Sum256(encoded)
	return hash[:16]
}

// SaveSettings stores the settings that hold from id on.
func (t *Thread) SaveSettings(id uint64, settings *recordpb.Settings) {
	t.Insert(settingsKey(id), settings)
}

// SettingsBefore returns the settings that held just before id, or nil.
func (t *Thread) SettingsBefore(ctx context.Context, id uint64) (*recordpb.Settings, error) {
	return First[recordpb.Settings](t.last(ctx, Below(keptSettings, id)))
}

// pruneSettings spares those that hold at the cut.
func (t *Thread) pruneSettings(ctx context.Context, cut uint64) (bool, error) {
	holding, err := t.last(ctx, Below(keptSettings, cut))
	if err != nil || len(holding) == 0 {
		return err == nil, err
	}
	return t.trim(ctx, Span{keptSettings, string(holding[0].GetKey())})
}

// Withhold takes what may be secret out of a record that goes into an export or a user's copy, and leaves word of what
// is missing.
func Withhold(entry *pb.Entry) error {
	switch key := string(entry.GetKey()); {
	case strings.HasPrefix(key, keptSettings):
		settings, err := Decode[recordpb.Settings](entry)
		if err != nil {
			return err
		}
		entry.Value = Encode(withoutSecrets(settings))
	case key == ThreadKey:
		thread, err := Decode[recordpb.Thread](entry)
		if len(thread.GetSettingsHash()) == 0 {
			return err
		}
		// A hash would let a short secret be guessed. This one matches no settings.
		thread.SettingsHash = []byte{0}
		entry.Value = Encode(thread)
	}
	return nil
}

func withoutSecrets(settings *recordpb.Settings) *recordpb.Settings {
	left := proto.CloneOf(settings)
	left.Config = nil
	left.Context = nil
	left.User = nil
	left.BuiltFrom = nil
	left.Webhook = ""
	if len(settings.GetConfig()) > 0 {
		left.Withheld = append(left.Withheld, "config")
	}
	if len(settings.GetContext()) > 0 {
		left.Withheld = append(left.Withheld, "context")
	}
	if settings.GetUser() != nil {
		left.Withheld = append(left.Withheld, "user")
	}
	return left
}
