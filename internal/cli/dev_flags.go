package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

const (
	projectFile    = "langgraph.json"
	projectGroup   = "LangGraph projects"
	defaultDevPort = "7422"
	defaultDevHTTP = "127.0.0.1:" + defaultDevPort
	// langGraphPort is that of `langgraph dev`, at which a project's pages and scripts look for the API.
	langGraphPort = "2024"
)

// projectFlags are for `dev` in a project's folder. All but the first two are those of `langgraph dev`.
//
//nolint:lll // a struct tag cannot be broken
type projectFlags struct {
	Python    string `placeholder:"PATH" help:"The interpreter that serves the project. Default that of its environment."`
	NoProject bool   `xor:"project" help:"Run only the mesh, although the folder has a langgraph.json."`

	ProjectFile    readableFile `name:"config" xor:"project" placeholder:"FILE" help:"The project to serve. Default langgraph.json, if the folder has one."`
	Host           string       `placeholder:"HOST" help:"Replaces the host of --http."`
	Port           *uint16      `placeholder:"N" help:"Replaces the port of --http. Without either flag, a project is also served on port 2024."`
	NoReload       bool         `help:"Do not load the project again when a file is saved, and exit if it does not load."`
	NoBrowser      bool         `help:"Do not open the console in a browser."`
	NJobsPerWorker uint32       `placeholder:"N" help:"How many tasks the project's worker runs at once. Default 64."`
	DebugPort      uint16       `placeholder:"N" help:"Where debugpy, which must be installed, listens for a debugger."`
	WaitForClient  bool         `help:"Wait for a debugger on --debug-port before each load of the project."`
	ServerLogLevel string       `placeholder:"LEVEL" help:"Replaces --log-level, with one of Python's names such as WARNING."`
	SSLCertfile    readableFile `name:"ssl-certfile" and:"ssl" placeholder:"FILE" help:"Serve the HTTP port, and only that, with this certificate."`
	SSLKeyfile     readableFile `name:"ssl-keyfile" and:"ssl" placeholder:"FILE" help:"That certificate's key."`
	AllowBlocking  bool         `help:"Has no effect, since blocking calls are always allowed."`
	StudioURL      string       `placeholder:"URL" help:"Has no effect, since the console takes the place of Studio."`
	Tunnel         bool         `help:"Is refused, since Stepmesh opens no public tunnel."`
}

var pythonLogLevels = map[string]slog.Level{
	"trace": slog.LevelDebug, "debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn,
	"warning": slog.LevelWarn, "error": slog.LevelError, "critical": slog.LevelError,
}

// findProject gives the real path of the langgraph.json to serve, or "".
func (f projectFlags) findProject() (string, error) {
	path := cmp.Or(string(f.ProjectFile), projectFile)
	if _, err := os.Stat(path); err != nil || f.NoProject {
		return "", nil
	}
	return inRealFolder(path)
}

// inRealFolder makes a path absolute, with no link in its folder. Python names files in that way.
func inRealFolder(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	return filepath.Join(folder, filepath.Base(path)), err
}

// applyProjectFlags checks the flags of `langgraph dev`, and turns them into those of the mesh.
func (c *devCommand) applyProjectFlags() error {
	if c.Tunnel {
		return usagef("--tunnel is not supported, since it would open the mesh to anyone; the console needs none")
	}
	if c.WaitForClient && c.DebugPort == 0 {
		return usagef("--wait-for-client needs --debug-port")
	}
	if c.ServerLogLevel != "" {
		level, known := pythonLogLevels[strings.ToLower(c.ServerLogLevel)]
		if !known {
			return usagef("--server-log-level must be DEBUG, INFO, WARNING, ERROR or CRITICAL")
		}
		c.LogLevel = level
	}
	if c.Host == "" && c.Port == nil {
		return nil
	}
	host, port, err := net.SplitHostPort(cmp.Or(c.HTTP, defaultDevHTTP))
	if err != nil {
		return usagef("--http: %v", err)
	}
	if c.Port != nil {
		port = strconv.Itoa(int(*c.Port))
	}
	c.HTTP = net.JoinHostPort(cmp.Or(c.Host, host), port)
	return nil
}

// leaveTakenAddress lets several projects be served at once with only --port, as `langgraph dev` does.
func (c *devCommand) leaveTakenAddress(ctx context.Context) {
	if c.Listen != rpc.DefaultAddress {
		return
	}
	trial, err := listen(ctx, "--listen", c.Listen)
	if err != nil {
		c.Listen = "127.0.0.1:0"
		return
	}
	_ = trial.Close() // nothing was sent on it
}

// httpCertificate is nil without --ssl-certfile.
func (f projectFlags) httpCertificate(s *session) (*tls.Config, error) {
	if f.SSLCertfile == "" {
		return nil, nil
	}
	if s.TLSCertFile != "" {
		return nil, usagef("give --ssl-certfile or --tls-cert-file, and not both")
	}
	certificate, err := tls.LoadX509KeyPair(string(f.SSLCertfile), string(f.SSLKeyfile))
	if err != nil {
		return nil, usagef("--ssl-certfile and --ssl-keyfile: %v", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, nil
}
