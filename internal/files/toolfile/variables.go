package toolfile

import (
	"encoding/base64"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/stepmesh/stepmesh/internal/files/yamlfile"
	"github.com/stepmesh/stepmesh/internal/tools/mcphost"
)

type word = yamlfile.Word

var (
	reference  = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)
	variable   = regexp.MustCompile(`^\$\{(?:env:)?([A-Za-z_]\w*|/|input:[^}]+)(:-[^}]*)?\}$`)
	notInName  = regexp.MustCompile(`\W`)
	secretName = regexp.MustCompile(
		`(?i)key|token|secret|passw|pwd|credential|auth|cookie|signature|(^|[_-])(pat|pass|sig)$`)
)

// secrecy says which variables in a text have secret values.
type secrecy int

const (
	secretByName secrecy = iota
	allSecret
)

// expand replaces references to variables.
func (r *reader) expand(at path, text string, secrets secrecy) string {
	text = reference.ReplaceAllStringFunc(text, func(written string) string {
		if written == "$${" {
			return "${"
		}
		found := variable.FindStringSubmatch(written)
		if found == nil {
			r.fail(at, "a reference must be ${NAME}, ${env:NAME} or ${NAME:-default}; write $${ for the text itself")
			return ""
		}
		name := found[1]
		if value, known := r.editorVariable(name); known {
			return value
		}
		if id, isInput := strings.CutPrefix(name, "input:"); isInput {
			name = strings.ToUpper(notInName.ReplaceAllString(id, "_"))
		}
		value, set := os.LookupEnv(name)
		switch {
		case value == "" && found[2] != "":
			return found[2][len(":-"):]
		case !set:
			r.fail(at, "the environment variable %s is not set", name)
		case !slices.Contains(mcphost.Inherited, name):
			r.private = append(r.private, strings.TrimSpace(value))
			if secrets == allSecret {
				r.secret = append(r.secret, strings.TrimSpace(value))
			}
			r.note(name, value)
		}
		return value
	})
	r.noteURL(text)
	return text
}

// note remembers a value if its name says that it is secret, and in any case the credentials of a URL.
func (r *reader) note(name, value string) {
	if secretName.MatchString(name) {
		r.secret = append(r.secret, strings.TrimSpace(value))
	}
	r.noteURL(value)
}

// noteURL remembers the credentials in a value, if it is a URL.
func (r *reader) noteURL(value string) {
	parsed, err := url.Parse(strings.TrimSpace(value))
	if err != nil || parsed.Host == "" {
		return
	}
	if password, set := parsed.User.Password(); set {
		inHeader := base64.StdEncoding.EncodeToString([]byte(parsed.User.Username() + ":" + password))
		r.secret = append(r.secret, password, inHeader)
	}
	for name, values := range parsed.Query() {
		if secretName.MatchString(name) {
			r.secret = append(r.secret, values...)
		}
	}
}

var namedArgument = regexp.MustCompile(`^([\w-]+)[=:](?:.*\s)?(\S+)$`)

// noteArguments remembers what may be secret in `--api-key X`, `TOKEN=X` and `Authorization: Bearer X`.
func (r *reader) noteArguments(args []string) {
	for i, arg := range args {
		if named := namedArgument.FindStringSubmatch(arg); named != nil {
			if secretName.MatchString(named[1]) {
				r.private = append(r.private, named[2])
			}
		} else if strings.HasPrefix(arg, "-") && secretName.MatchString(arg) && i+1 < len(args) {
			r.private = append(r.private, args[i+1])
		}
	}
}

// editorVariable gives what VS Code and Cursor define.
func (r *reader) editorVariable(name string) (value string, known bool) {
	workspace := r.dir
	if base := filepath.Base(workspace); base == ".vscode" || base == ".cursor" {
		workspace = filepath.Dir(workspace)
	}
	switch name {
	case "workspaceFolder":
		return workspace, true
	case "workspaceFolderBasename":
		return filepath.Base(workspace), true
	case "pathSeparator", "/":
		return string(filepath.Separator), true
	case "userHome":
		home, err := os.UserHomeDir()
		return home, err == nil
	}
	return "", false
}

func (r *reader) headers(at path, written map[string]word) map[string]string {
	headers := map[string]string{}
	for _, name := range sortedKeys(written) {
		// A secret that was read from a file often ends in a line break.
		value := strings.TrimSpace(r.expand(at.To(name), string(written[name]), allSecret))
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			r.fail(at.To(name), "the header %q has a character in its name or value that HTTP does not allow", name)
		}
		// The credential follows any scheme, such as Bearer.
		r.note(name, value[strings.LastIndex(value, " ")+1:])
		headers[name] = value
	}
	return headers
}
