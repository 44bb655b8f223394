package cli

import (
	"errors"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"
)

const variablePrefix = "STEPMESH_"

func isService(command *kong.Node) bool {
	return command != nil && command.Group != nil && command.Group.Key == "Services"
}

// callsMesh reports whether a command needs the clients' token and TLS files. Some of the others make those files.
func callsMesh(command *kong.Node) bool {
	for command != nil && command.Parent != nil && command.Parent.Type == kong.CommandNode {
		command = command.Parent
	}
	local := []string{"tokens", "secrets", "version", "completion", "settings", "new", "deploy-files"}
	return !isService(command) && (command == nil || !slices.Contains(local, command.Name))
}

// takes reports whether a service has a use for one of the clients' flags.
func takes(service *kong.Node, flag *kong.Flag) bool {
	switch flag.Name {
	case "json":
		return false
	case "address":
		return service.Name == "nodeworker" || service.Name == "toolsvc"
	case "namespace":
		return service.Name == "toolsvc" || service.Name == "dev"
	}
	return true
}

// nameVariables gives each flag its environment variables. A client command's own flags carry the
// command's name, as in STEPMESH_RUN_THREAD, so that one set for one command cannot steer another.
// A service reads STEPMESH_COORDINATOR_LISTEN, say, and then STEPMESH_LISTEN. The flags for
// projects have no short variable, since Kubernetes sets STEPMESH_PORT for a Service of that name.
func nameVariables(parser *kong.Kong) error {
	variable := func(words ...string) string {
		return variablePrefix + strings.ToUpper(strings.ReplaceAll(strings.Join(words, "_"), "-", "_"))
	}
	var visit func(command *kong.Node, path []string)
	visit = func(command *kong.Node, path []string) {
		for _, flag := range command.Flags {
			if flag == parser.Model.HelpFlag {
				continue
			}
			flag.Envs = []string{variable(slices.Concat(path, []string{flag.Name})...)}
			isForProjects := flag.Group != nil && flag.Group.Key == projectGroup
			if isService(command) && !isForProjects {
				flag.Envs = append(flag.Envs, variable(flag.Name))
			}
			flag.Tag.Envs = flag.Envs
		}
		for _, child := range command.Children {
			visit(child, slices.Concat(path, []string{child.Name}))
		}
	}
	visit(parser.Model.Node, nil)
	return nil
}

func printHelp(options kong.HelpOptions, parsed *kong.Context) error {
	if command := parsed.Selected(); isService(command) {
		for _, flag := range parsed.Model.Flags {
			flag.Hidden = flag != parsed.Model.HelpFlag && !takes(command, flag)
		}
		for _, flag := range command.Flags {
			flag.Tag.Envs = flag.Envs[len(flag.Envs)-1:]
		}
	}
	return kong.DefaultHelpPrinter(options, parsed)
}

func parse(parser *kong.Kong, args []string) (*kong.Context, error) {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	for _, arg := range args {
		// kong would silently replace the bad bytes.
		if !utf8.ValidString(arg) {
			return nil, usagef("the argument %q is not UTF-8 text", withoutSecrets(arg, args))
		}
	}
	// An empty variable counts as unset, as it does for clients and workers.
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); value == "" && strings.HasPrefix(name, variablePrefix) {
			_ = os.Unsetenv(name) // it fails only for a name that no flag has
		}
	}
	parsed, err := parser.Parse(args)
	if failure, ok := errors.AsType[*kong.ParseError](err); ok && failure.Context != nil {
		return nil, usagef("%s; see `%s`", withoutSecrets(err.Error(), args), helpFor(failure.Context.Selected()))
	}
	if err != nil {
		return nil, usagef("%v", err)
	}
	return parsed, checkGiven(parsed)
}

// mayHoldPassword matches a URL with a user, and a connection string with a password.
var mayHoldPassword = regexp.MustCompile(`(?is)://.*@|password\s*=`)

// withoutSecrets takes out of a message the arguments that may hold a password.
func withoutSecrets(message string, args []string) string {
	for _, arg := range args {
		if mayHoldPassword.MatchString(arg) {
			message = strings.NewReplacer(arg, "***", strconv.Quote(arg), `"***"`).Replace(message)
		}
	}
	return message
}

func helpFor(command *kong.Node) string {
	words := "--help"
	for ; command != nil && command.Parent != nil; command = command.Parent {
		words = command.Name + " " + words
	}
	return "stepmesh " + words
}

// checkGiven refuses what would otherwise be ignored: an empty value, which is usually an unset
// shell variable, and a client's flag on a service.
func checkGiven(parsed *kong.Context) error {
	for _, step := range parsed.Path {
		value := step.Positional
		if step.Flag != nil {
			value = step.Flag.Value
			command := parsed.Selected()
			if isService(command) && !takes(command, step.Flag) && slices.Contains(parsed.Model.Flags, step.Flag) {
				return usagef("--%s is for client commands; see `%s`", value.Name, helpFor(command))
			}
		}
		if value == nil || value.Tag.Has("blank") {
			continue
		}
		empty := value.Target.Kind() == reflect.String && value.Target.Len() == 0
		if list, ok := value.Target.Interface().([]string); empty || ok && slices.Contains(list, "") {
			return usagef("%s must not be empty", value.ShortSummary())
		}
	}
	return nil
}
