package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/security"
)

const defaultNamespace = "default"

//nolint:lll // a struct tag cannot be broken
type clientFlags struct {
	Address   string `default:"${address}" placeholder:"ADDR" help:"A coordinator, or several separated by commas. Default ${default}."`
	Namespace string `placeholder:"NAME" help:"The namespace of graphs and threads. Default the token's own, or else \"default\"."`
	JSON      bool   `help:"Print JSON for scripts, one object a line."`

	Token         string `group:"Security" placeholder:"TOKEN" help:"The token to send. Other users can see flags, so prefer the variable or a file."`
	TokenFile     string `group:"Security" placeholder:"FILE" help:"A file that holds the token."`
	TLS           bool   `group:"Security" help:"Use TLS. Each of the files below implies it."`
	TLSCAFile     string `group:"Security" name:"tls-ca-file" placeholder:"FILE" help:"The authorities to trust instead of the system's."`
	TLSCertFile   string `group:"Security" placeholder:"FILE" help:"This process's own certificate."`
	TLSKeyFile    string `group:"Security" placeholder:"FILE" help:"That certificate's key."`
	TLSServerName string `group:"Security" placeholder:"NAME" help:"The name that servers' certificates must have, if not that of the address."`
}

func (f clientFlags) security() security.Config {
	return security.Config{
		Token: f.Token, TokenFile: f.TokenFile, TLS: f.TLS,
		TLSCAFile: f.TLSCAFile, TLSCertFile: f.TLSCertFile, TLSKeyFile: f.TLSKeyFile, TLSServerName: f.TLSServerName,
	}
}

// session is what a command works with. A service gets no mesh, and has keys of its own.
type session struct {
	clientFlags
	mesh *client.Client
	keys *access.Keys
	// program is how the user started this binary.
	program string
	// stdin is nil once it has been taken.
	stdin      io.Reader
	out, notes *screen
}

// command spells out a command for the same mesh and namespace, for the user to paste into a
// shell. Each flag must be one word, as in --name=value.
func (s *session) command(name string, args []string, flags ...string) string {
	for _, setting := range []struct{ flag, value, fallback string }{
		{"address", s.Address, rpc.DefaultAddress}, {"namespace", s.Namespace, ""},
	} {
		inherited := os.Getenv(variablePrefix + strings.ToUpper(setting.flag))
		if setting.value != setting.fallback || inherited != "" && inherited != setting.value {
			flags = append(slices.Clip(flags), "--"+setting.flag+"="+setting.value)
		}
	}
	words := slices.Concat(args, flags)
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") }) {
		words = slices.Concat(flags, []string{"--"}, args)
	}
	return shellLine(slices.Concat([]string{s.program}, strings.Fields(name), words))
}

// programFromElsewhere names this binary for a command that is typed in another folder.
func (s *session) programFromElsewhere() string {
	absolute, err := filepath.Abs(s.program)
	if err != nil || filepath.Base(s.program) == s.program {
		return s.program
	}
	return absolute
}

// namespaceInWords is for a sentence. Only the mesh knows which namespace a token implies.
func (s *session) namespaceInWords() string {
	if s.Namespace == "" && (s.Token != "" || s.TokenFile != "") {
		return "the token's namespace"
	}
	return fmt.Sprintf("namespace %q", cmp.Or(s.Namespace, defaultNamespace))
}

// suggest prints what can be done next, with a line from [session.command].
func (s *session) suggest(purpose, command string) {
	if !s.JSON {
		s.notes.line("%s", purpose)
		s.notes.write("  " + command + "\n")
	}
}

// note tells a person something that a script has no use for.
func (s *session) note(format string, args ...any) {
	if !s.JSON {
		s.notes.line(format, args...)
	}
}

// confirm prints a command's result: as JSON, or as a sentence.
func (s *session) confirm(result any, format string, args ...any) {
	if s.JSON {
		s.out.json(result)
	} else {
		s.out.line(format, args...)
	}
}
