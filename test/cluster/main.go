//go:build linux

// Cluster runs the manifests and the image on a real Kubernetes cluster of one node. Start it with
// `make test-cluster`.
//
// A kubelet changes its kernel's settings, so the node is a virtual machine. It and the control
// plane run in namespaces of their own, which end with this program.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"runtime"
	"syscall"
	"time"
)

// Paths are from the repository's root.
const (
	tools = ".tools/cluster"
	logs  = "bin/cluster-logs"
)

// folderVariable gives the process inside the namespaces its folder.
const folderVariable = "TEST_CLUSTER_FOLDER"

func main() {
	only := flag.String("only", "", "after the installation, run only the checks that match this expression")
	limit := flag.Duration("timeout", time.Hour, "give up after this long")
	flag.Parse()
	log.SetFlags(log.Ltime)
	log.SetOutput(os.Stdout)
	chosen, err := regexp.Compile(*only)
	if err != nil {
		log.Fatal(err)
	}
	if dir := os.Getenv(folderVariable); dir != "" {
		os.Exit(runChecks(dir, chosen))
	}
	err = supervise(*limit, chosen)
	if errors.Is(err, errReported) {
		os.Exit(1)
	}
	if err != nil {
		log.Print(err)
		fmt.Println("0 passed, 1 failed")
		os.Exit(1)
	}
}

var errReported = errors.New("the checks have reported a failure")

// supervise builds what needs the host's network, runs the checks inside the namespaces, and cleans up.
func supervise(limit time.Duration, chosen *regexp.Regexp) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// Images' files must be readable by the pods' user.
	syscall.Umask(0o022)
	dir, err := os.MkdirTemp("", "stepmesh-cluster-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	log.Print("building the images and the node's disk")
	err = attempt(func() {
		check(os.RemoveAll(logs))
		check(os.MkdirAll(logs, 0o755))
		buildDisk(ctx, dir, chosen)
	})
	if err != nil {
		return err
	}
	err = isolate(ctx, dir)
	if ctx.Err() != nil {
		return fmt.Errorf("stopped early: %w", context.Cause(ctx))
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return errReported
	}
	return err
}

// isolate runs this program again as the first process of a PID namespace, so that the kernel ends
// every process of the cluster with it. The user namespace leaves it no power over the host's settings.
func isolate(ctx context.Context, dir string) error {
	// Pdeathsig follows the thread that starts the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	// The caller's own kubeconfig, mesh and proxies must not reach the cluster's programs.
	cmd.Env = []string{
		folderVariable + "=" + dir,
		"HOME=" + dir,
		"TMPDIR=" + dir,
		"KUBECONFIG=" + dir + "/kubeconfig",
		"PATH=" + dir + "/bin:" + absolute(tools+"/kubernetes/bin") + ":/usr/sbin:/usr/bin:/sbin:/bin",
	}
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
		Setpgid:     true,
	}
	return cmd.Run()
}
