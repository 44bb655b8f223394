//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/client"
)

// The project is the one that `stepmesh new` writes, with a secret and a line for its Dockerfile.
const (
	projectCheck  = "a generated project serves its graph, with its secret, through a rollout"
	projectName   = "hello"
	projectImage  = "docker.io/library/hello:1"
	projectSecret = `Bye, "Ada" # from the secret`
	projectPython = ".tools/venv/bin/python"
	baseImage     = "docker.io/library/python:3.11-slim"
	authorities   = "/etc/ssl/certs/ca-certificates.crt"
)

// buildProject writes the project and its files into dir, and builds its Dockerfile as it is. Only the base image is
// a stand-in.
func buildProject(ctx context.Context, dir, archive string) {
	project := dir + "/" + projectName
	stepmesh := dir + "/bin/stepmesh"
	build(ctx, stepmesh, "new", project)
	write(project+"/.env", "export FAREWELL='"+projectSecret+"'\n")
	write(project+"/langgraph.json", toJSON(object{
		"dependencies":     []string{"."},
		"graphs":           object{"hello": "./hello.py:graph"},
		"env":              ".env",
		"python_version":   "3.11",
		"dockerfile_lines": []string{"RUN echo added >/from-the-project"},
	}))
	// The library to pack is this checkout's, whichever one made the environment.
	deployFiles := []string{
		"PYTHONPATH=" + absolute("sdk/python/src"), stepmesh, "deploy-files",
		"--config", project + "/langgraph.json", "--python", absolute(projectPython),
	}
	build(ctx, "env", append(deployFiles, "--image", projectImage)...)
	write(dir+"/project-secret.json", run("env", append(deployFiles, "--secret")...))

	work := dir + "/buildah"
	defer os.RemoveAll(work)
	policy := "--signature-policy=" + write(work+"/policy.json", `{"default":[{"type":"insecureAcceptAnything"}]}`)
	home := absolute(tools + "/buildah")
	settings := write(work+"/containers.conf", fmt.Sprintf(
		"[engine]\nhelper_binaries_dir = [%q]\n[network]\nnetwork_config_dir = %q\n", home+"/lib/podman", work+"/net"))
	buildah := func(command string, args ...string) {
		build(ctx, "env", append([]string{
			"TMPDIR=" + work, "CONTAINERS_CONF=" + settings, home + "/bin/buildah",
			"--root", work + "/root", "--runroot", work + "/run", "--storage-driver", "vfs", command, policy,
		}, args...)...)
	}
	build(ctx, "cp", "-a", tools+"/base", work+"/base")
	write(work+"/base"+authorities, read(authorities))
	pack(work+"/base.tar", baseImage, work+"/base")
	buildah("pull", "docker-archive:"+work+"/base.tar")
	// Its own defaults for these limits are above what many machines allow.
	buildah("build", "--isolation=chroot", "--pull=never", "--ulimit=nproc=4096:4096", "--ulimit=nofile=1024:1024",
		"--file", project+"/deploy/Dockerfile", "--tag", projectImage, project)
	buildah("push", projectImage, "docker-archive:"+archive+":"+projectImage)
}

func serveTheProject(m *mesh) {
	files := m.dir + "/" + projectName + "/deploy"
	kubectl("apply", "--server-side", "-f", m.dir+"/project-secret.json")
	kubectl("apply", "-k", files+"/production")
	settle()

	inPod := func(script string) string {
		return inMesh("exec", "deployment/"+projectName, "--", "sh", "-c", script)
	}
	listed := strings.Fields(inPod("cat /from-the-project; ls -A"))
	want := "added .gitignore README.md hello.py langgraph.json requirements.txt"
	expect(strings.Join(listed, " ") == want, "the image has %q, want %s", listed, want)
	scaled := gjson.Get(inMesh("get", "scaledobject", projectName, "--output=json"), "spec")
	count := m.readCount(scaled.Get("triggers.0.metadata"))
	expect(count == 0, "the autoscaler would count %v tasks on an idle mesh", count)

	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	defer cancel()
	paused := m.postAsClient(ctx, "/threads", object{}).Get("thread_id").Str
	start := object{"assistant_id": "hello", "input": object{"name": "Ada"}}
	question := m.postAsClient(ctx, "/threads/"+paused+"/runs/wait", start).Get("__interrupt__.0.value").Str
	expect(question == "How shall I greet Ada?", "the run over HTTP asked %q", question)

	old := nameOf(pods(projectName)[0])
	inMesh("rollout", "restart", "deployment/"+projectName)
	await("a new pod", func() { expect(nameOf(pods(projectName)[0]) != old, "it is still %s", old) })
	settle()
	type state struct {
		Lines []string `json:"lines"`
	}
	lines := must(client.Invoke[state](ctx, m.client, client.Request{Thread: paused, Resume: "Hello"})).Output.Lines
	expect(strings.Join(lines, " ") == "Hello, Ada! "+projectSecret, "the resumed thread has %q", lines)

	kubectl("delete", "-k", files+"/production")
	settle()
}

// postAsClient calls the HTTP API with the token that an application would have.
func (m *mesh) postAsClient(ctx context.Context, path string, body object) gjson.Result {
	url := "http://" + serviceAddress("coordinator") + ":7422" + path
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(toJSON(body))))
	return m.send(request, "client.token")
}
