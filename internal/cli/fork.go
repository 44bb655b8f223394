package cli

import "context"

type forkCommand struct {
	Thread     string `arg:"" help:"The thread's id."`
	Checkpoint string `arg:"" help:"A checkpoint's id, from history."`
	editArgs
	runFlags
}

func (c *forkCommand) Run(ctx context.Context, s *session) error {
	if c.given() && c.IdempotencyKey != "" {
		return usagef("--idempotency-key cannot cover an edit; save it with `update --checkpoint`, " +
			"and fork from what that prints")
	}
	request, err := c.request(s)
	if err != nil {
		return err
	}
	request.Thread = c.Thread
	request.Checkpoint = c.at(c.Checkpoint)
	edit, err := c.edit(s, c.Checkpoint)
	if err != nil {
		return err
	}
	if _, err := s.mesh.Thread(ctx, c.Thread); err != nil {
		return err
	}
	request.Decider = c.Decider
	request.IfUnchanged = c.IfUnchanged
	if c.given() {
		request.IfUnchanged = "" // the edit is checked, and is itself a change
		request.Checkpoint, err = s.mesh.UpdateState(ctx, c.Thread, edit)
		if err != nil {
			return err
		}
		s.note("saved the edit as checkpoint %s", request.Checkpoint.GetId())
	}
	return c.launch(ctx, s, request)
}
