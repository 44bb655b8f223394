"""The client under a coordinator that is short of memory."""

import socket
import urllib.request
from concurrent.futures import ThreadPoolExecutor

from meshes import until
from specs import chain
from stepmesh import Client

MEBIBYTE = 1 << 20


def metric(mesh, name):
    with urllib.request.urlopen(f"http://{mesh.http}/metrics") as response:
        lines = response.read().decode().splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"stepmesh_{name} "))


def begin_upload(mesh):
    host, port = mesh.http.split(":")
    upload = socket.create_connection((host, int(port)))
    upload.sendall(f"POST /runs HTTP/1.1\r\nHost: {mesh.http}\r\nContent-Length: {MEBIBYTE}\r\n\r\n".encode())
    return upload


def test_a_call_is_repeated_until_there_is_memory(processes):
    mesh = processes.web_dev("--max-bytes=2MiB", "--max-active-bytes=12MiB")
    client = Client(mesh.address)
    client.register_graph(chain("g", "a"))
    with ThreadPoolExecutor() as background:
        with begin_upload(mesh), begin_upload(mesh):
            until(lambda: metric(mesh, "active_bytes") >= 8 * MEBIBYTE, "the uploads")
            started = background.submit(client.start, "g", {"input": "x" * MEBIBYTE}, thread="t")
            until(lambda: metric(mesh, "memory_refusals_total") > 0, "a refusal")
        assert started.result().status == "running"
