"""The flags are those of `stepmesh deploy-files`, which gives every one. A refusal exits with 2."""

import argparse
import json
import os
import shlex
import sys
from pathlib import Path

from stepmesh._loading import Refused
from stepmesh.langgraph import _project_file
from stepmesh.langgraph._deploy_files import _manifests, _wheel
from stepmesh.langgraph._deploy_files._image import Image


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    for flag in ("--config", "--image", "--name", "--output", "--kube-namespace", "--namespace"):
        parser.add_argument(flag, required=True)
    parser.add_argument("--force", action="store_true")
    parser.add_argument("--secret", action="store_true")
    return parser.parse_args()


def _typed(path: Path) -> str:
    return shlex.quote(os.path.relpath(path))


def _write(folder: Path, files: dict[str, bytes], *, force: bool) -> None:
    """Writes nothing if a file that may have been edited would be lost."""
    differing = [name for name, text in files.items() if (folder / name).exists() and not _has(folder / name, text)]
    if differing and not force:
        raise Refused(f"these files in {_typed(folder)} differ, and --force replaces them: {', '.join(differing)}")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)


def _has(path: Path, text: bytes) -> bool:
    """Git may have changed the ends of lines."""
    return path.read_bytes().replace(b"\r\n", b"\n") == text.replace(b"\r\n", b"\n")


def _print_next_steps(options: argparse.Namespace, image: Image, workload: _manifests.Workload) -> None:
    build = ["docker build", f"--file {_typed(image.output / 'Dockerfile')}", f"--tag {workload.image}"]
    if image.pip_config:
        build.append("--secret " + shlex.quote(f"id=pip,src={os.path.relpath(image.pip_config)}"))
    steps = [" ".join([*build, _typed(image.context)]), f"docker push {workload.image}"]
    if workload.needs_secret:
        defaults = {"config": "langgraph.json", "name": "", "kube_namespace": "stepmesh"}
        given = {flag: getattr(options, flag) for flag in defaults if getattr(options, flag) != defaults[flag]}
        flags = [f"--{flag.replace('_', '-')}={value}" for flag, value in given.items()]
        steps.append(
            shlex.join(["stepmesh", "deploy-files", "--secret", *flags]) + " | kubectl apply --server-side -f -"
        )
    steps.append(f"kubectl apply -k {_typed(image.output / 'base')}")
    print(f"Wrote {_typed(image.output)}. With a mesh in the cluster, these commands deploy the project:")
    print("".join(f"  {step}\n" for step in steps), end="")
    print(f"On a mesh with the production overlay, apply {_typed(image.output / 'production')}, which also autoscales.")


def _run(options: argparse.Namespace) -> None:
    path = Path(options.config)
    base = path.resolve().parent
    try:
        project = _project_file.read(path)
    except Refused as error:
        raise Refused(f"{path}: {error}") from None
    env = project.get("env", {})
    workload = _manifests.Workload.of(options, base.name, needs_secret=bool(env))
    if options.secret:
        if sys.stdout.isatty():
            raise Refused("the Secret is not shown here; pipe this command to `kubectl apply --server-side -f -`")
        print(json.dumps(workload.secret(_project_file.variables(env, base))))
        return
    wheel_name, wheel = _wheel.of_the_library()
    image = Image(path.resolve(), project, Path(options.output or base / "deploy").resolve(), wheel_name)
    texts = {"Dockerfile": image.dockerfile(), "Dockerfile.dockerignore": image.ignored()}
    texts |= workload.manifests(image.command)
    files = {name: text.encode() for name, text in texts.items()} | {wheel_name: wheel}
    _write(image.output, files, force=options.force)
    _print_next_steps(options, image, workload)


def main() -> None:
    try:
        _run(_options())
    except (Refused, OSError) as error:
        print(f"stepmesh: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
