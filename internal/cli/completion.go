package cli

import (
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Each asks `stepmesh complete` what may follow the finished words, and falls back on files.
var completionScripts = map[string]string{
	"bash": `_stepmesh() { COMPREPLY=($(compgen -W "$("$1" complete -- "${COMP_WORDS[@]:1:COMP_CWORD}")" -- "$2")); }
complete -o default -F _stepmesh stepmesh
`,
	"zsh": `_stepmesh() { compadd -- ${(f)"$($words[1] complete -- "${(@)words[2,CURRENT]}")"} || _files }
compdef _stepmesh stepmesh
`,
	"fish": `complete -c stepmesh -a '(stepmesh complete -- (commandline -opc)[2..] ` +
		`(commandline -ct | string collect --allow-empty))'
`,
}

func (c *completionCommand) Run(s *session) error {
	s.out.write(completionScripts[c.Shell])
	return nil
}

type completeCommand struct {
	Words []string `arg:"" passthrough:"" blank:""`
}

// Run lists the commands, flags or values that may be the last word.
func (c *completeCommand) Run(s *session, parsed *kong.Context) error {
	command := parsed.Model.Node
	last := len(c.Words) - 1
	flags := slices.Clone(command.Flags)
	var awaiting *kong.Flag
	for _, word := range c.Words[:last] {
		awaiting = nil
		if i := slices.IndexFunc(flags, func(f *kong.Flag) bool { return "--"+f.Name == word && !f.IsBool() }); i >= 0 {
			awaiting = flags[i]
		}
		if i := slices.IndexFunc(command.Children, func(child *kong.Node) bool { return child.Name == word }); i >= 0 {
			command = command.Children[i]
			flags = append(flags, command.Flags...)
		}
	}
	var candidates []string
	switch {
	case awaiting != nil:
		candidates = awaiting.EnumSlice()
	case strings.HasPrefix(c.Words[last], "-"):
		for _, flag := range flags {
			candidates = append(candidates, "--"+flag.Name)
		}
	default:
		for _, child := range command.Children {
			if !child.Hidden {
				candidates = append(candidates, child.Name)
			}
		}
	}
	for _, candidate := range candidates {
		if candidate != "" && strings.HasPrefix(candidate, c.Words[last]) {
			s.out.line("%s", candidate)
		}
	}
	return nil
}
