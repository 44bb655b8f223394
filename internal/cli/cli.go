// Package cli is the stepmesh command. Results go to standard output; progress, hints and errors
// go to standard error.
package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

//nolint:lll // a struct tag cannot be broken
type commands struct {
	clientFlags

	Dev           devCommand           `cmd:"" group:"Services" help:"Run a whole mesh in one process, and serve the folder's langgraph.json if it has one."`
	Coordinator   coordinatorCommand   `cmd:"" group:"Services" help:"Run a coordinator, which owns runs and serves the client API."`
	Nodeworker    gatewayCommand       `cmd:"" group:"Services" help:"Run a gateway, which gives tasks to workers that speak only gRPC."`
	Toolsvc       toolsvcCommand       `cmd:"" group:"Services" help:"Host the MCP servers and HTTP tools in a file."`
	Checkpointsvc checkpointsvcCommand `cmd:"" group:"Services" help:"Run the service that stores checkpoints."`

	New         newCommand         `cmd:"" group:"Projects" help:"Start a project in Python, Go or TypeScript."`
	DeployFiles deployFilesCommand `cmd:"" group:"Projects" help:"Write the Dockerfile and the kustomization for a LangGraph project."`

	Run    runCommand    `cmd:"" group:"Runs" help:"Run a graph and show each superstep."`
	Chat   chatCommand   `cmd:"" group:"Runs" help:"Talk to an agent, and approve its tool calls."`
	Resume resumeCommand `cmd:"" group:"Runs" help:"Continue a thread, with or without an answer."`
	Watch  watchCommand  `cmd:"" group:"Runs" help:"Show the events of a run that has started."`
	Cancel cancelCommand `cmd:"" group:"Runs" help:"Stop a run."`
	Runs   runsCommand   `cmd:"" group:"Runs" help:"List a thread's runs, show one, or wait for one."`
	Send   sendCommand   `cmd:"" group:"Runs" help:"Send an event to a thread, or to all that wait for its key."`

	Schedules schedulesCommand `cmd:"" group:"Runs" help:"List, create, change, pause and delete schedules."`
	Webhooks  webhooksCommand  `cmd:"" group:"Runs" help:"List the calls of webhooks, send one again, or show their secret."`
	Limits    limitsCommand    `cmd:"" group:"Runs" help:"List, set and delete limits on tasks' concurrency and rate."`

	State   stateCommand   `cmd:"" group:"Threads" help:"Show a thread's values, pending tasks and questions."`
	Why     whyCommand     `cmd:"" group:"Threads" help:"Say what a thread is waiting for, and what to do about it."`
	Update  updateCommand  `cmd:"" group:"Threads" help:"Edit a thread's state, as if a node had written it."`
	History historyCommand `cmd:"" group:"Threads" help:"List a thread's checkpoints, newest first."`
	Fork    forkCommand    `cmd:"" group:"Threads" help:"Run again from an earlier checkpoint, as it was or edited."`
	Threads threadsCommand `cmd:"" group:"Threads" help:"Search, label, copy and delete threads."`
	Bulk    bulkCommand    `cmd:"" group:"Threads" help:"Cancel, resume or delete all the threads that match a filter."`
	Export  exportCommand  `cmd:"" group:"Threads" help:"Write the namespace, or some threads, to a file."`
	Import  importCommand  `cmd:"" group:"Threads" help:"Create what an exported file holds, or bring threads from LangGraph."`

	Apply       applyCommand       `cmd:"" group:"Mesh" help:"Register graphs that are written as YAML or JSON."`
	Graphs      graphsCommand      `cmd:"" group:"Mesh" help:"List graphs, and repoint or retire their versions."`
	Project     projectCommand     `cmd:"" group:"Mesh" help:"Show or reset what workers have declared, such as auth."`
	Tools       toolsCommand       `cmd:"" group:"Mesh" help:"List, show, call and delete tools."`
	Draw        drawCommand        `cmd:"" group:"Mesh" help:"Draw a graph."`
	Store       storeCommand       `cmd:"" group:"Mesh" help:"Read and write the long-term store."`
	CheckBuild  checkBuildCommand  `cmd:"" group:"Mesh" help:"List the stored threads that a new build would break, without deploying it."`
	CheckWorker checkWorkerCommand `cmd:"" group:"Mesh" help:"Test a new worker against the protocol."`
	Workers     workersCommand     `cmd:"" group:"Mesh" help:"Show pools, workers, their versions and slots, and the backlog."`
	Tokens      tokensCommand      `cmd:"" group:"Mesh" help:"Create, list and revoke the tokens in an auth file."`
	Secrets     secretsCommand     `cmd:"" group:"Mesh" help:"Make the tokens, passwords and certificates for Kubernetes or Compose."`
	Version     versionCommand     `cmd:"" group:"About" help:"Print this program's version."`
	Completion  completionCommand  `cmd:"" group:"About" help:"Print a script for a shell's completion, as in: source <(stepmesh completion bash)"`
	Complete    completeCommand    `cmd:"" hidden:""`
	Settings    settingsCommand    `cmd:"" hidden:"" help:"Print the reference of settings."`
	Doctor      doctorCommand      `cmd:"" group:"Mesh" help:"Check the mesh's connections, settings and pools."`
}

// Main runs the command that the process was started with, and returns its exit code.
func Main() int {
	// The first signal ends ctx, and a second ends the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	s := &session{
		program: os.Args[0],
		stdin:   &interruptibleReader{ctx: ctx, source: os.Stdin},
		out:     &screen{w: os.Stdout},
		notes:   &screen{w: os.Stderr},
	}
	err := s.execute(ctx, os.Args[1:])
	if err == nil {
		err = s.out.err
	}
	return s.report(ctx, err)
}

func (s *session) execute(ctx context.Context, args []string) error {
	var root commands
	parser, err := kong.New(&root,
		kong.Name("stepmesh"), kong.Description("Stepmesh runs agent graphs as a mesh of services."),
		kong.Vars{"address": rpc.DefaultAddress, "dev_http": defaultDevHTTP, "dev_data": defaultDevData},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, NoExpandSubcommands: true}),
		kong.NamedMapper("size", kong.MapperFunc(decodeSize)),
		kong.Help(printHelp), kong.PostBuild(nameVariables), kong.BindTo(ctx, (*context.Context)(nil)),
	)
	if err != nil {
		return err
	}
	parsed, err := parse(parser, args)
	if err != nil {
		return err
	}
	s.clientFlags = root.clientFlags
	if callsMesh(parsed.Selected()) {
		s.keys, err = access.Load(s.security(), slog.Default())
		if err != nil {
			return err
		}
		s.mesh, err = client.New(client.Config{Address: s.Address, Namespace: s.Namespace, Keys: s.keys.Loaded()})
		if err != nil {
			return usagef("--address: %v", err)
		}
		defer s.mesh.Close()
	}
	return parsed.Run(s)
}
