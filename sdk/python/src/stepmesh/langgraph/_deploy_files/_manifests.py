"""The Kubernetes objects of a project's workers. Their templates are in the folders beside this file."""

import argparse
import base64
import json
import re
import string
import urllib.parse
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from stepmesh._link import log
from stepmesh._loading import Refused

_LONGEST_NAME = 50
_NAME = re.compile(rf"(?!-)[a-z0-9-]{{1,{_LONGEST_NAME}}}(?<!-)")
_IMAGE = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:/-]*")
_VARIABLE = re.compile(r"[A-Za-z0-9._-]+")
# A Deployment of such a name would replace a part of the mesh, or get its traffic.
_MESH_NAMES = ("checkpointsvc", "coordinator", "example-worker", "nats", "nodeworker", "redis", "toolsvc")


def _require_name(flag: str, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise Refused(f"{flag} needs up to {_LONGEST_NAME} small letters, digits and hyphens, which {name!r} is not")


@dataclass(frozen=True)
class Workload:
    name: str
    image: str
    kube_namespace: str
    # The mesh's namespace for the project's graphs and threads.
    namespace: str
    needs_secret: bool

    @classmethod
    def of(cls, options: argparse.Namespace, folder: str, *, needs_secret: bool) -> Self:
        name = options.name or re.sub(r"[^a-z0-9]+", "-", folder.lower())[:_LONGEST_NAME].strip("-")
        image = options.image or f"{name}:dev"
        _require_name("--name", name)
        _require_name("--kube-namespace", options.kube_namespace)
        if name in _MESH_NAMES:
            raise Refused(f"{name} is the name of a part of the mesh; give another with --name")
        if not _IMAGE.fullmatch(image):
            raise Refused(f"--image needs a name such as registry.example/{name}:1, which {image!r} is not")
        return cls(name, image, options.kube_namespace, options.namespace, needs_secret)

    @property
    def _secret_name(self) -> str:
        return f"{self.name}-env"

    def manifests(self, command: list[str]) -> dict[str, str]:
        """Gives each file by its path in the folder. Values are written as JSON, which YAML reads as they are."""
        pool = f"/pools/{urllib.parse.quote(self.namespace, safe='')}/default"
        values = {
            "name": self.name,
            "image": self.image,
            "command": command,
            "kube_namespace": self.kube_namespace,
            "namespace": self.namespace,
            "secret": self._secret_name,
            "secret_is_optional": not self.needs_secret,
            # The mesh's own token for workers holds only in the default namespace.
            "token": "stepmesh-worker-token" if self.namespace == "default" else f"{self.name}-token",
            "count_url": f"https://coordinator.{self.kube_namespace}.svc:7422{pool}",
        }
        written = {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}
        templates = sorted(Path(__file__).parent.glob("*/*.yaml"))
        return {
            f"{path.parent.name}/{path.name}": string.Template(path.read_text(encoding="utf-8")).substitute(written)
            for path in templates
        }

    def secret(self, variables: dict[str, str]) -> dict[str, Any]:
        """Leaves out Stepmesh's own settings, which in a project's file describe the developer's mesh."""
        data = {}
        for name, value in variables.items():
            if not _VARIABLE.fullmatch(name):
                raise Refused(f"a Secret cannot hold a variable whose name is {name!r}")
            if name.startswith("STEPMESH_"):
                log.warning("%s is left out; the cluster's settings are in base/worker.yaml", name)
            else:
                data[name] = base64.b64encode(value.encode()).decode()
        metadata = {"name": self._secret_name, "namespace": self.kube_namespace}
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}
