"""Real processes for tests: the stepmesh binary and Python workers."""

import contextlib
import json
import os
import random
import socket
import subprocess
import sys
import time
from collections import Counter
from http.client import HTTPConnection
from pathlib import Path

TESTS = Path(__file__).parent
ROOT = TESTS.parents[2]


def binary():
    path = Path(os.environ.get("TEST_STEPMESH_BINARY", ROOT / "bin" / "stepmesh"))
    assert path.is_file(), f"{path} is missing; run `make build`, or set TEST_STEPMESH_BINARY"
    return str(path)


def tool(name):
    path = ROOT / ".tools" / "bin" / name
    assert path.is_file(), f"{path} is missing; run `make test-tools`"
    return str(path)


def until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return outcome


def free_address():
    """Below the ports of outgoing connections, one of which could take it before a server does."""
    for port in random.sample(range(12000, 32000), 200):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return f"127.0.0.1:{port}"
    raise OSError("no free loopback port")


def listens(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def healthy(address):
    with contextlib.suppress(OSError), contextlib.closing(HTTPConnection(address, timeout=30)) as connection:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    return False


@contextlib.contextmanager
def postgres():
    """Gives the URL of a new PostgreSQL, which stops when its input is closed."""
    command = ["go", "run", "./test/postgres", "fsync=off"]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        url = server.stdout.readline().strip()
        assert url, "PostgreSQL did not start; run `make test-tools`"
        yield url


class Processes:
    """Starts processes with their logs in a folder, and ends them."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def start(self, *command, cwd=None, **env):
        log = self.folder / f"process{len(self.started)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(command, cwd=cwd or self.folder, env=os.environ | env, stdout=file, stderr=file)
        process.log = log
        self.started.append(process)
        return process

    def command(self, *arguments):
        """Runs `stepmesh` to its end, and returns what it has printed."""
        process = self.start(binary(), *arguments)
        assert process.wait() == 0, process.log.read_text()
        return process.log.read_text()

    def ready(self, process, condition):
        until(lambda: condition() or process.poll() is not None, f"{process.args} to start")
        assert process.poll() is None, process.log.read_text()
        return process

    def server(self, command, address, *flags):
        # The folder may have a langgraph.json, which the test serves by itself.
        process = self.start(binary(), command, "--listen", address, *flags, STEPMESH_DEV_NO_PROJECT="true")
        process.address = address
        return self.ready(process, lambda: listens(address))

    def dev(self, *flags, address=None):
        storage = [] if "--redis" in flags or "--postgres" in flags else ["--no-sync"]
        return self.server("dev", address or free_address(), "--http=", *storage, *flags)

    def web_dev(self, *flags, like=None):
        """A `stepmesh dev` with an HTTP port. It takes the addresses of `like`, which must have ended."""
        http = like.http if like else free_address()
        mesh = self.dev("--http", http, *flags, address=like and like.address)
        mesh.http = http
        return self.ready(mesh, lambda: "is ready" in mesh.log.read_text())

    def redis_and_nats(self):
        """Returns their URLs."""
        redis = free_address()
        nats = free_address()
        flags = ["--bind", "127.0.0.1", "--port", redis.partition(":")[2], "--save", ""]
        self.ready(self.start(tool("redis-server"), *flags), lambda: listens(redis))
        flags = ["--jetstream", "--store_dir", "nats", "--addr", "127.0.0.1", "--port", nats.partition(":")[2]]
        self._nats_monitor = free_address()
        flags += ["--http_port", self._nats_monitor.partition(":")[2]]
        self.ready(self.start(tool("nats-server"), *flags), lambda: listens(nats))
        return f"redis://{redis}", f"nats://{nats}"

    def nats_consumers(self):
        """Counts the streams and consumers of the NATS that `redis_and_nats` has started."""
        with contextlib.closing(HTTPConnection(self._nats_monitor, timeout=30)) as connection:
            connection.request("GET", "/jsz")
            report = json.load(connection.getresponse())
        return report["streams"], report["consumers"]

    def coordinators(self, count, postgres=None):
        """Separate services on one store and NATS. Each coordinator has an HTTP port, and a `gateway` of its own."""
        redis, nats = self.redis_and_nats()
        storage = ["--postgres", postgres] if postgres else ["--redis", redis]
        store = self.server("checkpointsvc", free_address(), "--http=", *storage)
        started = []
        for _ in range(count):
            http = free_address()
            flags = ["--http", http, "--checkpoints", store.address, "--nats", nats]
            coordinator = self.server("coordinator", free_address(), *flags)
            coordinator.http = http
            coordinator.gateway = self.gateway(coordinator)
            started.append(self.ready(coordinator, lambda http=http: healthy(http)))
        return started

    def gateway(self, mesh, address=None):
        return self.server("nodeworker", address or free_address(), "--address", mesh.address)

    def workers(self, count, target, mesh, python=sys.executable, cwd=TESTS, **env):
        env = {"STEPMESH_ADDRESS": mesh.address} | env
        started = [self.start(python, "-m", "stepmesh", "serve", target, cwd=cwd, **env) for _ in range(count)]
        return [self.ready(process, lambda p=process: " serves " in p.log.read_text()) for process in started]

    def worker(self, target, mesh, **options):
        return self.workers(1, target, mesh, **options)[0]

    def close(self):
        for process in reversed(self.started):
            process.kill()
            process.wait()
            print(f"--- {process.args}\n{process.log.read_text()[-3000:]}")


class Ledger:
    """Side effects, which any process can add to."""

    def __init__(self, path):
        self.path = Path(path)

    def add(self, name):
        """Returns how often it has happened, counting this time."""
        with self.path.open("a") as file:
            file.write(json.dumps([name, os.getpid()]) + "\n")
        return self.counts()[name]

    def entries(self):
        return [json.loads(line) for line in self.path.read_text().splitlines()] if self.path.exists() else []

    def counts(self):
        return Counter(name for name, _ in self.entries())

    def wait_for(self, name):
        """Returns the id of the process in which it first happened."""
        return until(lambda: next((pid for seen, pid in self.entries() if seen == name), None), name)
