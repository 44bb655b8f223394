package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// Only LangGraph's own libraries can read what it has stored, so the Python SDK does this import.

//nolint:lll // a struct tag cannot be broken
type langGraphImport struct {
	DryRun  bool     `group:"From LangGraph" help:"Read, convert and compare everything, and keep nothing."`
	Project string   `group:"From LangGraph" placeholder:"TARGET" help:"The graphs that wrote the threads: a langgraph.json, FILE.py:ATTR or MODULE:ATTR. Default langgraph.json."`
	Graph   string   `group:"From LangGraph" placeholder:"NAME" help:"The graph of the threads that do not name theirs. Default the only one that fits."`
	Thread  []string `group:"From LangGraph" sep:"none" placeholder:"ID" help:"Import only this thread, and no items. It may be repeated."`
	Header  []string `group:"From LangGraph" sep:"none" placeholder:"'NAME: VALUE'" help:"A header for each request to a server. It may be repeated."`
	Python  string   `group:"From LangGraph" placeholder:"PATH" help:"The Python that has the project and stepmesh[langgraph]. Default the environment's."`
}

func (c *langGraphImport) hasFlags() bool {
	return c.DryRun || c.Project+c.Graph+c.Python != "" || len(c.Thread)+len(c.Header) > 0
}

// sqliteMagic starts every SQLite database.
const sqliteMagic = "SQLite format 3\x00"

// isLangGraphSource reports whether an argument is a SQLite file, or is no file but a URL or a connection string.
func isLangGraphSource(source string) bool {
	info, err := os.Stat(source)
	if err != nil {
		return strings.Contains(source, "://") || strings.Contains(source, "=")
	}
	if !info.Mode().IsRegular() {
		return false // looking into a pipe would use up its start
	}
	file, err := os.Open(source)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(sqliteMagic)))) // a failure shows when the file is read
	return string(start) == sqliteMagic
}

// importerMain says what is missing in words, since Python's own are a traceback.
const importerMain = `import sys
try:
    from stepmesh.langgraph._importing import main
except ImportError as error:
    sys.exit(f"stepmesh: {sys.executable} cannot run the import ({error}). {sys.argv[1]}")
main()`

func (c *langGraphImport) importFrom(ctx context.Context, s *session, source string) error {
	project := cmp.Or(c.Project, "langgraph.json")
	python := cmp.Or(c.Python, s.projectPython(filepath.Dir(project)))
	importer := exec.CommandContext(ctx, python, "-c", importerMain, installAdvice(python))
	importer.Env = append(os.Environ(), s.variables()...)
	importer.Stdout = os.Stdout
	importer.Stderr = os.Stderr
	// Other users can see arguments, so the source goes through a pipe. The importer ends when that is closed, which
	// covers a kill of this process.
	orders, err := importer.StdinPipe()
	if err != nil {
		return err
	}
	if err := importer.Start(); err != nil {
		return usagef("the import needs the project's Python: %v; name it with --python", err)
	}
	_ = json.NewEncoder(orders).Encode(map[string]any{ // an importer that does not read this has said why
		"source": source, "project": project, "graph": c.Graph,
		"threads": c.Thread, "headers": c.Header, "dry_run": c.DryRun, "json": s.JSON,
	})
	err = importer.Wait()
	exit, hasExited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		s.note("The import has stopped. Run the same command again to go on.")
		return exitInterrupted
	case hasExited && exit.ExitCode() > 0:
		return exitCode(exit.ExitCode())
	case err != nil:
		return fmt.Errorf("the importer has stopped (%w); run the same command again to go on", err)
	}
	return nil
}

// variables gives the flags as the settings of an SDK's process.
func (f clientFlags) variables() []string {
	settings := map[string]string{
		"ADDRESS": f.Address, "NAMESPACE": f.Namespace, "TOKEN": f.Token, "TOKEN_FILE": f.TokenFile,
		"TLS": strconv.FormatBool(f.TLS), "TLS_CA_FILE": f.TLSCAFile, "TLS_CERT_FILE": f.TLSCertFile,
		"TLS_KEY_FILE": f.TLSKeyFile, "TLS_SERVER_NAME": f.TLSServerName,
	}
	var variables []string
	for name, value := range settings {
		variables = append(variables, variablePrefix+name+"="+value)
	}
	return variables
}
