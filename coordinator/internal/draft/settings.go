package draft

import (
	"bytes"
	"math"
	"strings"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A thread keeps its runs' settings, so that a continuation can go on with those of the run that it continues. They
// may hold secrets: they go to workers, and nowhere else.

var noSettings = records.SettingsHash(nil)

// KeepsSettings is false if the thread's runs were all stored by a release that kept none.
func (t *Thread) KeepsSettings() bool { return len(t.record.GetSettingsHash()) > 0 }

// SettingsAt returns the settings of the run that a continuation from the origin continues, or nil.
func (t *Thread) SettingsAt(origin *Origin) (*recordpb.Settings, error) {
	switch {
	case !t.KeepsSettings():
		return nil, nil
	case origin.Live:
		return t.newestSettings()
	}
	return t.table.SettingsBefore(t.ctx, origin.Target().Record.GetId())
}

func (t *Thread) newestSettings() (*recordpb.Settings, error) {
	return t.table.SettingsBefore(t.ctx, math.MaxUint64)
}

// KeepSettings makes settings hold from id on. They are written only if they differ from those before.
func (t *Thread) KeepSettings(id uint64, settings *recordpb.Settings) {
	before := noSettings
	if t.KeepsSettings() {
		before = t.record.GetSettingsHash()
	}
	hash := records.SettingsHash(settings)
	if !bytes.Equal(hash, before) {
		t.table.SaveSettings(id, settings)
	}
	t.record.SettingsHash = hash
	t.changed = true
}

// ErrWithheld says that a continuation needs settings which an export or a copy left out.
func ErrWithheld(names []string) error {
	return fault.New(fault.InvalidResume, "the thread was imported, or copied by a user, so it lacks the %s of the "+
		"run to continue; give that again, have its user continue it over HTTP, or go on without it (--own-settings)",
		strings.Join(names, " and "))
}

// IsAnother reports whether an end user is acting on settings that were not made for them.
func IsAnother(acting, madeFor *pb.User) bool {
	return acting != nil && acting.GetIdentity() != madeFor.GetIdentity()
}
