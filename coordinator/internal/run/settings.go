package run

import (
	"cmp"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// inheritSettings fills in what a continuation leaves out, from the run that it continues. A fork counts as a
// continuation even if it brings input, and so does a run that asks to keep the settings.
func (r *Run) inheritSettings(from *draft.Origin) error {
	request := r.request()
	checkpoint := from.Top().Record
	fresh := hasInput(request) && request.GetCheckpoint().GetId() == "" && !request.GetKeepSettings()
	if fresh || request.GetOwnSettings() || checkpoint.GetGraph() != from.Top().Graph.Name {
		return nil
	}
	if !r.draft.KeepsSettings() && checkpoint.GetRunId() != nil && len(request.GetContext()) == 0 {
		r.warn("the run that this one continues was stored by a release that kept no settings; if it had a context, " +
			"give that again")
	}
	kept, err := r.draft.SettingsAt(from)
	if kept == nil {
		return err
	}

	given := map[string]bool{
		"config":  len(request.GetConfig()) > 0,
		"context": len(request.GetContext()) > 0,
		"user":    request.GetUser() != nil,
	}
	missing := slices.DeleteFunc(kept.GetWithheld(), func(name string) bool { return given[name] })
	if len(missing) > 0 {
		return draft.ErrWithheld(missing)
	}
	if !given["config"] {
		request.Config = kept.GetConfig()
	}
	if !given["context"] {
		request.Context = kept.GetContext()
	}
	request.User = cmp.Or(request.GetUser(), kept.GetUser())
	request.TokenBudget = cmp.Or(request.GetTokenBudget(), kept.GetTokenBudget())
	request.RecursionLimit = cmp.Or(request.GetRecursionLimit(), kept.GetRecursionLimit())
	request.MaxConcurrency = cmp.Or(request.GetMaxConcurrency(), kept.GetMaxConcurrency())
	request.Timeout = cmp.Or(request.GetTimeout(), kept.GetTimeout())
	request.QuestionTimeout = cmp.Or(request.GetQuestionTimeout(), kept.GetQuestionTimeout())
	request.Webhook = cmp.Or(request.GetWebhook(), kept.GetWebhook())
	request.Priority = cmp.Or(request.GetPriority(), kept.GetPriority())
	if len(request.GetInterruptBefore()) == 0 && len(request.GetInterruptAfter()) == 0 {
		request.InterruptBefore = kept.GetInterruptBefore()
		request.InterruptAfter = kept.GetInterruptAfter()
	}
	return nil
}

// settings are those that the run goes by.
func (r *Run) settings() *recordpb.Settings {
	request := r.request()
	return &recordpb.Settings{
		Config:          request.GetConfig(),
		Context:         request.GetContext(),
		User:            request.GetUser(),
		TokenBudget:     request.GetTokenBudget(),
		RecursionLimit:  request.GetRecursionLimit(),
		MaxConcurrency:  request.GetMaxConcurrency(),
		InterruptBefore: request.GetInterruptBefore(),
		InterruptAfter:  request.GetInterruptAfter(),
		BuiltFrom:       r.record.GetBuiltFrom(),
		Timeout:         request.GetTimeout(),
		QuestionTimeout: request.GetQuestionTimeout(),
		Webhook:         request.GetWebhook(),
		Priority:        request.GetPriority(),
	}
}
