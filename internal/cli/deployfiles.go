package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// deployFilesCommand leaves the work to the Python library, which has the one reader of a langgraph.json and its env.
//
//nolint:lll // a struct tag cannot be broken
type deployFilesCommand struct {
	Image         string       `placeholder:"NAME:TAG" help:"The image that you will build and push. Default the project's name, with the tag dev."`
	Name          string       `placeholder:"NAME" help:"The name of the Deployment. Default that of the project's folder."`
	ProjectFile   readableFile `name:"config" placeholder:"FILE" help:"The project. Default langgraph.json."`
	Output        string       `placeholder:"DIR" help:"The folder to write. Default deploy, in the project's folder."`
	KubeNamespace string       `default:"stepmesh" placeholder:"NAME" help:"The Kubernetes namespace of the mesh. Default \"${default}\"."`
	Force         bool         `help:"Replace files that differ."`
	Secret        bool         `help:"Write no file, and print the project's variables as a Secret, for kubectl apply."`
	Python        string       `placeholder:"PATH" help:"The interpreter that has Stepmesh's library. Default that of the project's environment."`
}

func (c *deployFilesCommand) Run(ctx context.Context, s *session) error {
	path := cmp.Or(string(c.ProjectFile), projectFile)
	if _, err := os.Stat(path); err != nil {
		return usagef("this folder has no %s; name the project with --config", projectFile)
	}
	python := cmp.Or(c.Python, s.projectPython(filepath.Dir(path)))
	args := []string{
		"-m", "stepmesh.langgraph._deploy_files",
		"--config=" + path,
		"--image=" + c.Image,
		"--name=" + c.Name,
		"--output=" + c.Output,
		"--kube-namespace=" + c.KubeNamespace,
		"--namespace=" + cmp.Or(s.Namespace, defaultNamespace),
	}
	if c.Force {
		args = append(args, "--force")
	}
	if c.Secret {
		args = append(args, "--secret")
	}
	writer := exec.CommandContext(ctx, python, args...)
	writer.Stdout = s.out.w
	writer.Stderr = s.notes.w
	err := writer.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == int(exitBadInput) {
		return exitBadInput
	}
	if err != nil {
		return errors.New(python + " cannot run Stepmesh's library: " + err.Error() + ".\n" + installAdvice(python))
	}
	return nil
}
