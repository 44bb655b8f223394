package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cli/browser"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/cli/reload"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

const (
	// projectDrain is how long a task may hold up a reload. One that needs longer starts again on the new code.
	projectDrain = "2s"
	tidyWithin   = 5 * time.Second
)

// devProject serves a LangGraph project on the mesh of `dev`, and tells the user what becomes of it.
type devProject struct {
	*devServer
	path, python string
	client       *client.Client
	greeted      bool
	changedAt    time.Time
}

func (d *devServer) serveProject(ctx context.Context, path string) error {
	local, err := client.New(d.localClient())
	if err != nil {
		return err
	}
	defer local.Close()
	d.session.Address = reachable(d.mesh.Address)
	p := &devProject{
		devServer: d,
		path:      path,
		python:    cmp.Or(d.Python, d.session.projectPython(filepath.Dir(path))),
		client:    local,
	}
	if err := d.keepDataOutOfGit(); err != nil {
		return err
	}
	if d.Port == nil && strings.HasSuffix(d.HTTP, ":"+defaultDevPort) {
		d.service.port.alsoOn(ctx, langGraphPort, d.service.log)
	}
	err = reload.Serve(ctx, reload.Config{
		Python:   p.python,
		Project:  path,
		Flags:    p.workerFlags(),
		Env:      p.workerEnvironment(),
		Watch:    !d.NoReload,
		Output:   d.session.notes.w,
		Log:      d.service.log,
		Observer: p,
	})
	if err != nil {
		return errors.New(p.explain(err))
	}
	return nil
}

// keepDataOutOfGit is for the usual data folder, which is inside the project and holds its threads and a token.
func (d *devServer) keepDataOutOfGit() error {
	if d.Data != defaultDevData {
		return nil
	}
	return os.WriteFile(filepath.Join(d.Data, ".gitignore"), []byte("*\n"), 0o600)
}

func (p *devProject) workerFlags() (flags []string) {
	if p.DebugPort != 0 {
		flags = append(flags, "--debug-host="+cmp.Or(p.Host, "127.0.0.1"), fmt.Sprint("--debug-port=", p.DebugPort))
	}
	if p.WaitForClient {
		flags = append(flags, "--wait-for-client")
	}
	return flags
}

// workerEnvironment sets each variable that says where the mesh is, if only to nothing. The project's own file
// cannot replace these, and so cannot lead the worker to another mesh.
func (p *devProject) workerEnvironment() []string {
	s := p.session
	env := append(os.Environ(),
		"STEPMESH_ADDRESS="+s.Address,
		"STEPMESH_GATEWAY=",
		"STEPMESH_POOLS=",
		"STEPMESH_NAMESPACE="+s.Namespace,
		"STEPMESH_DRAIN_TIMEOUT="+projectDrain,
		"STEPMESH_TOKEN="+s.Token,
		"STEPMESH_TOKEN_FILE="+s.TokenFile,
		"STEPMESH_TLS="+strconv.FormatBool(s.TLS),
		"STEPMESH_TLS_CA_FILE="+s.TLSCAFile,
		"STEPMESH_TLS_CERT_FILE="+s.TLSCertFile,
		"STEPMESH_TLS_KEY_FILE="+s.TLSKeyFile,
		"STEPMESH_TLS_SERVER_NAME="+s.TLSServerName,
	)
	if p.NJobsPerWorker != 0 {
		env = append(env, fmt.Sprint("STEPMESH_SLOTS=", p.NJobsPerWorker))
	}
	if sites := p.service.port.sites(); len(sites) > 0 {
		env = append(env, "LANGGRAPH_API_URL="+sites[0])
	}
	return env
}

func (p *devProject) explain(cause error) string {
	if errors.Is(cause, reload.ErrNoLibrary) {
		return fmt.Sprintf("%s cannot run Stepmesh's library.\n%s", p.python, installAdvice(p.python))
	}
	return fmt.Sprintf("the project has not loaded: %v", cause)
}

func (p *devProject) Loaded(graphs []string) {
	ctx, cancel := context.WithTimeout(context.Background(), tidyWithin)
	defer cancel()
	if err := p.retireEarlierVersions(ctx, graphs); err != nil {
		p.service.log.Warn("the project's earlier versions could not be retired", "error", err)
	}
	defer p.warnOfLeftAuth(ctx)
	if p.greeted {
		p.session.out.line("Reloaded in %.1f s: %s", time.Since(p.changedAt).Seconds(), strings.Join(graphs, ", "))
		return
	}
	p.greet("Stepmesh is ready.", graphs)
	p.openConsole()
}

func (p *devProject) NotLoaded(cause error) {
	p.session.notes.paragraph("stepmesh: " + p.explain(cause))
	if !p.greeted {
		p.greet("Stepmesh is ready, but the project is not.", nil)
	}
	p.session.out.line("Runs wait until the project loads. Save a file to try again.")
}

func (p *devProject) Crashed(cause error) {
	p.changedAt = time.Now()
	p.session.notes.line("stepmesh: the project is being started again, since %v", cause)
}

func (p *devProject) Changed(paths []string) {
	p.changedAt = time.Now()
	name := paths[0]
	if relative, err := filepath.Rel(filepath.Dir(p.path), name); err == nil {
		name = relative
	}
	if len(paths) > 1 {
		name += fmt.Sprintf(" and %d more", len(paths)-1)
	}
	p.session.out.line("Reloading, since %s changed.", name)
}

// warnOfLeftAuth is for a project whose auth has been removed, since the mesh never turns auth off by itself.
func (p *devProject) warnOfLeftAuth(ctx context.Context) {
	found, _ := p.client.Project(ctx) // one that cannot be read has no auth
	if found.GetProject().GetAuth() && found.GetAuthWorkers() == 0 {
		reset := p.session.command("project reset", nil, "--turn-off-auth")
		p.session.suggest("The project had auth, so its API stays closed until you run:", reset)
	}
}

// retireEarlierVersions tells the mesh that the earlier workers will not come back. Their runs would otherwise wait
// for the grace. An outside store may be shared with other meshes, so it is left alone.
func (p *devProject) retireEarlierVersions(ctx context.Context, served []string) error {
	if p.Redis != "" || p.Postgres != "" {
		return nil
	}
	graphs, err := p.client.Graphs(ctx)
	if err != nil {
		return err
	}
	for _, g := range graphs {
		for _, v := range g.GetVersions() {
			isPast := v.GetWorkers() == 0 && v.GetVersion() != g.GetCurrentVersion()
			if isPast && !v.GetRetired() && slices.Contains(served, g.GetName()) {
				_, retireErr := p.client.RetireVersion(ctx, g.GetName(), v.GetVersion())
				err = errors.Join(err, retireErr)
			}
		}
	}
	return err
}

// greet also makes the HTTP port answer. Until then it keeps callers waiting, so a script that polls /ok finds the
// graphs there.
func (p *devProject) greet(headline string, graphs []string) {
	p.greeted = true
	p.serveHTTP()
	var rows [][]string
	if len(graphs) > 0 {
		rows = append(rows, []string{"  graphs", strings.Join(graphs, ", ")})
	}
	if sites := p.service.port.sites(); len(sites) > 0 {
		rows = append(rows, []string{"  API", strings.Join(sites, " and ")}, []string{"  console", p.consoleURL()})
	}
	rows = append(rows,
		[]string{"  address", p.mesh.Address}, []string{"  store", p.storeInWords()}, []string{"  Python", p.python})
	if !p.NoReload {
		headline += " Saved edits are loaded at once."
	}
	p.session.out.line("%s Ctrl-C stops it.", headline)
	p.session.out.table(rows)
	if address := p.session.Address; address != rpc.DefaultAddress {
		p.session.out.line("For commands in other terminals: export STEPMESH_ADDRESS=%s", shellWord(address))
	}
}

// openConsole opens a browser only for a person at a terminal.
func (p *devProject) openConsole() {
	if p.NoBrowser || p.HTTP == "" || !printsToTerminal() {
		return
	}
	browser.Stdout = io.Discard
	browser.Stderr = io.Discard
	go func() {
		_ = browser.OpenURL(p.consoleURL()) // the address has been printed
	}()
}
