package cli

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

// settingsCommand prints docs/settings.md.
type settingsCommand struct {
	Names bool `help:"Print only the name of each command and flag."`
}

func (c *settingsCommand) Run(s *session, parsed *kong.Context) error {
	if c.Names {
		printNames(s.out, parsed.Model.Node, "stepmesh")
		return nil
	}
	s.out.write("# Settings\n\n`make generate` writes this page from the code. " +
		"A flag overrides its variable, and an empty variable counts as unset.\n" +
		"A service reads `STEPMESH_SERVICE_FLAG`, such as `STEPMESH_COORDINATOR_LISTEN`, " +
		"before the variable that is shown.\n" +
		"A Go worker reads the variables of the first table, and those of `toolsvc` from `--worker-listen` to " +
		"`--nats-key-file`.\n" +
		"Tracing takes the [`OTEL_` variables](observability.md#traces).\n")
	section := func(title string) {
		s.out.write(fmt.Sprintf("\n## %s\n\n| Flag | Variable | Meaning |\n|---|---|---|\n", title))
	}
	rows := func(flags []*kong.Flag) {
		for _, flag := range flags {
			if flag != parsed.Model.HelpFlag {
				usage := strings.TrimSpace("--" + flag.Name + " " + flag.PlaceHolder)
				variable := flag.Envs[len(flag.Envs)-1]
				s.out.write(fmt.Sprintf("| `%s` | `%s` | %s |\n", usage, variable, flag.Help))
			}
		}
	}
	section("Clients and services")
	rows(parsed.Model.Flags)
	for _, command := range parsed.Model.Children {
		if isService(command) {
			section("stepmesh " + command.Name)
			rows(command.Flags)
		}
	}
	return nil
}

func printNames(out *screen, command *kong.Node, path string) {
	out.line("%s", path)
	for _, flag := range command.Flags {
		out.line("%s --%s", path, flag.Name)
	}
	for _, child := range command.Children {
		if !child.Hidden {
			printNames(out, child, path+" "+child.Name)
		}
	}
}
