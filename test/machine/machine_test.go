// Package machine_test runs hack/prepare-machine.sh on made-up machines. Each has only the programs that the test puts
// on its PATH, and a package manager that notes its orders.
package machine_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// apt "installs" Chromium and git by writing a program of that name.
const apt = `echo "$*" >>"$HOME/orders"
for word; do case $word in chromium|git) echo '#!/bin/sh' >"$HOME/$word"; /bin/chmod +x "$HOME/$word";; esac; done`

// prepare takes the scripts that differ from those of root's machine with everything. An empty one is left out.
func prepare(t *testing.T, differences map[string]string) (said, orders string, err error) {
	t.Helper()
	programs := map[string]string{
		"go": "echo cc", "cc": ":", "python3": ":", "node": ":", "npm": ":", "git": ":", "openssl": ":",
		"chromium": ":", "micromamba": ":", "id": "echo 0", "apt-get": apt, "apt-cache": "exit 100",
		"sh": `exec /bin/sh "$@"`, "dirname": `echo "${1%/*}"`,
	}
	for name, script := range differences {
		programs[name] = script
	}
	home := t.TempDir()
	script, err := os.ReadFile("../../hack/prepare-machine.sh")
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(home+"/hack", 0o700); err != nil {
		t.Fatal(err)
	}
	// The copy is in a checkout that has no .tools yet.
	programs["hack/prepare-machine.sh"] = string(script)
	for name, script := range programs {
		if script == "" {
			continue
		}
		if err := os.WriteFile(filepath.Join(home, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), "bash", home+"/hack/prepare-machine.sh")
	cmd.Env = []string{"PATH=" + home, "HOME=" + home}
	output, err := cmd.CombinedOutput()
	noted, _ := os.ReadFile(home + "/orders") // there may be none
	return string(output), string(noted), err
}

func TestItInstallsWhatIsMissingWhereItMay(t *testing.T) {
	for name, machine := range map[string]map[string]string{
		"root": {"chromium": "", "git": ""},
		"sudo": {"chromium": "", "git": "", "id": "echo 1000", "sudo": `shift; [ "$1" = true ] || exec "$@"`},
	} {
		said, orders, err := prepare(t, machine)
		if err != nil || !strings.HasSuffix(orders, "--no-install-recommends chromium git\n") {
			t.Errorf("%s: got %v after the orders %q, and it said:\n%s", name, err, orders, said)
		}
	}
	if said, orders, err := prepare(t, nil); err != nil || said+orders != "" {
		t.Errorf("a complete machine gave %v, the orders %q and:\n%s", err, orders, said)
	}
}

func TestItStopsWithTheCommandAndChangesNothing(t *testing.T) {
	for want, machine := range map[string]map[string]string{
		"--no-install-recommends chromium gcc libc6-dev'\n": {"id": "echo 1000", "chromium": "", "cc": ""},
		"--no-install-recommends micromamba'\n":             {"id": "echo 1000", "micromamba": "", "apt-cache": ":"},
		"sudo sh -c 'dnf install --assumeyes pgbouncer'":    {"id": "echo 1", "apt-get": "", "dnf": ":"},
		"micro.mamba.pm/install.sh":                         {"micromamba": "", "git": ""},
		"these programs on PATH: chromium pgbouncer":        {"apt-get": "", "chromium": "exit 1"},
		"Node.js 20.19 or later":                            {"node": "exit 1"},
	} {
		said, orders, err := prepare(t, machine)
		if err == nil || orders != "" || !strings.Contains(said, want) {
			t.Errorf("want %q, got %v after the orders %q, and it said:\n%s", want, err, orders, said)
		}
	}
}

func TestItFailsIfAnInstallHasNotHelped(t *testing.T) {
	said, _, err := prepare(t, map[string]string{"openssl": ""})
	if err == nil || !strings.Contains(said, "still do not work: openssl") {
		t.Errorf("got %v, and it said:\n%s", err, said)
	}
}
