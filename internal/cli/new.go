package cli

import (
	"github.com/stepmesh/stepmesh/internal/cli/starter"
)

//nolint:lll // a struct tag cannot be broken
type newCommand struct {
	Dir      string `arg:"" help:"The project's folder, which must be new or empty."`
	Language string `default:"python" enum:"python,go,typescript" placeholder:"NAME" help:"python for a LangGraph project, go or typescript. Default ${default}."`
	Clone    string `placeholder:"DIR" help:"A clone of Stepmesh, for Go's and TypeScript's library. Default the one that holds the working folder or this command."`
}

func (c *newCommand) Run(s *session) error {
	project := starter.Project{Dir: c.Dir, Language: c.Language, Clone: c.Clone}
	steps, err := project.Write()
	if err != nil {
		return usagef("%v", err)
	}
	s.confirm(map[string]string{"dir": c.Dir, "language": c.Language}, "Wrote a project in %s.", c.Dir)
	for _, step := range steps {
		lines := shellLine([]string{"cd", c.Dir})
		for _, words := range step.Commands {
			if words[0] == "stepmesh" {
				words[0] = s.programFromElsewhere()
			}
			lines += "\n  " + shellLine(words)
		}
		s.suggest(step.Purpose, lines)
	}
	return nil
}
