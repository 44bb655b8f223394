package owner

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A thread keeps its runs' settings, so that a continuation can go on with those of the run that it
// continues. They may hold secrets: they go to workers, and nowhere else.

var noSettings = records.SettingsHash(nil)

// settingsAt returns the settings of the run that a continuation from the origin continues, or nil.
func (a *actor) settingsAt(from *origin) (*recordpb.Settings, error) {
	if len(a.info.GetSettingsHash()) == 0 {
		return nil, nil
	}
	if from.live {
		return a.thread.SettingsBefore(a.o.ctx, math.MaxUint64)
	}
	return a.thread.SettingsBefore(a.o.ctx, from.target().record.GetId())
}

// inherit fills in what a continuation leaves out. A fork counts as one even if it brings input.
func (r *run) inherit(from *origin) error {
	request, record := r.record.GetRequest(), from.top().record
	fresh := len(request.GetInput()) > 0 && request.GetCheckpoint().GetId() == ""
	if fresh || request.GetOwnSettings() || record.GetGraph() != from.top().graph.Name {
		return nil
	}
	if len(r.a.info.GetSettingsHash()) == 0 && record.GetRunId() != nil && len(request.GetContext()) == 0 {
		r.warn("the run that this one continues was stored by a release that kept no settings; if it had a context, give that again")
	}
	kept, err := r.a.settingsAt(from)
	if kept == nil {
		return err
	}
	given := map[string]bool{"config": len(request.GetConfig()) > 0, "context": len(request.GetContext()) > 0, "user": request.GetUser() != nil}
	gone := slices.DeleteFunc(kept.GetWithheld(), func(name string) bool { return given[name] })
	if len(gone) > 0 {
		return errWithheld(gone)
	}
	if !given["config"] {
		request.Config = kept.GetConfig()
	}
	if !given["context"] {
		request.Context = kept.GetContext()
	}
	request.User = cmp.Or(request.GetUser(), kept.GetUser())
	request.RecursionLimit = cmp.Or(request.GetRecursionLimit(), kept.GetRecursionLimit())
	request.MaxConcurrency = cmp.Or(request.GetMaxConcurrency(), kept.GetMaxConcurrency())
	if len(request.GetInterruptBefore())+len(request.GetInterruptAfter()) == 0 {
		request.InterruptBefore, request.InterruptAfter = kept.GetInterruptBefore(), kept.GetInterruptAfter()
	}
	return nil
}

func errWithheld(gone []string) error {
	return fault.New(fault.InvalidResume, "the thread was imported, or copied by a user, so it lacks the %s of the run to continue; "+
		"give that again, have its user continue it over HTTP, or go on without it (--own-settings)", strings.Join(gone, " and "))
}

// settings are those that the run goes by.
func (r *run) settings() *recordpb.Settings {
	request := r.record.GetRequest()
	return &recordpb.Settings{
		Config: request.GetConfig(), Context: request.GetContext(), User: request.GetUser(),
		RecursionLimit: request.GetRecursionLimit(), MaxConcurrency: request.GetMaxConcurrency(),
		InterruptBefore: request.GetInterruptBefore(), InterruptAfter: request.GetInterruptAfter(),
		BuiltFrom: r.record.GetBuiltFrom(),
	}
}

// keepSettings makes settings hold from id on, and returns the hash for the thread's record.
func (a *actor) keepSettings(id uint64, settings *recordpb.Settings) []byte {
	hash, held := records.SettingsHash(settings), a.info.GetSettingsHash()
	if len(held) == 0 {
		held = noSettings
	}
	if !bytes.Equal(hash, held) {
		a.thread.SaveSettings(id, settings)
	}
	return hash
}

// rehashSettings follows a rollback, which may have deleted the newest settings.
func (a *actor) rehashSettings() error {
	newest, err := a.thread.SettingsBefore(a.o.ctx, math.MaxUint64)
	if err == nil {
		a.info.SettingsHash = records.SettingsHash(newest)
	}
	return err
}

// inherit gives a state update the settings of the run before it, which its routers and its factory
// need, and which the next run takes from it. On a thread with none, it has its request's.
func (e *edit) inherit() (err error) {
	e.kept, err = e.run.a.settingsAt(e.from)
	if err != nil {
		return err
	}
	own := e.request.GetBuiltFrom()
	lost := len(e.kept.GetWithheld()) > 0
	if lost && own == nil && e.from.needsBuild() {
		return errWithheld(e.kept.GetWithheld())
	}
	if e.kept == nil {
		e.kept = &recordpb.Settings{Config: own.GetConfig(), Context: own.GetContext(), User: own.GetUser()}
	}
	source := &pb.BuildSettings{Config: e.kept.GetConfig(), Context: e.kept.GetContext(), User: e.kept.GetUser()}
	if lost || isAnother(own.GetUser(), e.kept.GetUser()) {
		source = own
	}
	user := cmp.Or(own.GetUser(), source.GetUser())
	e.run.record.Request = &pb.RunRequest{Config: source.GetConfig(), Context: source.GetContext(), User: user}
	return nil
}

// isAnother reports whether an end user is acting on settings that were not made for them.
func isAnother(acting, owner *pb.User) bool {
	return acting != nil && acting.GetIdentity() != owner.GetIdentity()
}
