"""What `serve` makes of a langgraph.json, and of the files that it names."""

import json
import multiprocessing
import os
import sys

import pytest

from meshes import free_address, until
from stepmesh.__main__ import main

# A worker that is forked from a process which has imported LangGraph starts in a moment.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["pytest", "stepmesh.langgraph._project"])

FLOW = """
import os
from typing import Any, TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict, total=False):
    out: Any

def tell(state):
    return {"out": {name: os.environ.get(name) for name in state["out"]} if state.get("out") else __name__}

graph = StateGraph(State).add_node(tell).add_edge(START, "tell").compile()
"""
GRAPHS = {"g": "./flow.py:graph"}


def _serve(folder, log, env):
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), sys.stderr.fileno())
    os.chdir(folder)
    os.environ.update(env)
    sys.argv = ["stepmesh", "serve", "langgraph.json"]
    main()


class Project:
    """A folder to fill and to serve."""

    def __init__(self, folder, settings, client):
        self.folder = folder / "my project"
        self._log = folder / "log"
        self._env = {"STEPMESH_ADDRESS": settings.address, "STEPMESH_NAMESPACE": settings.namespace}
        self.client = client
        self._worker = None
        self.write({"flow.py": FLOW})

    def write(self, files):
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def _start(self, keys, env):
        self.stop()
        if keys is not None:
            self.write({"langgraph.json": json.dumps({"dependencies": ["."], "graphs": GRAPHS} | keys)})
        self._log.write_text("")
        self._worker = FORKS.Process(target=_serve, args=(self.folder, self._log, self._env | env))
        self._worker.start()
        until(lambda: " serves " in self._log.read_text() or not self._worker.is_alive(), "the worker")
        return self._log.read_text()

    def serve(self, keys=None, **env):
        """Returns what the worker has printed. With no keys, the langgraph.json stays as it is."""
        printed = self._start(keys, env)
        assert " serves " in printed, printed
        return printed

    def refusal(self, keys=None):
        """Returns the one short line with which the worker ends."""
        printed = self._start(keys, {})
        assert " serves " not in printed
        assert (self._worker.exitcode, printed.count("\n")) == (1, 1), printed
        assert printed.startswith("stepmesh: langgraph.json: ") and len(printed) < 500, printed
        return printed.replace(f"{self.folder}/", "")

    def run(self, graph="g", *variables):
        """Returns the graph's module, or else the values of some variables."""
        return self.client.invoke(graph, {"out": variables}).output["out"]

    def exit_code(self):
        self._worker.join(60)
        return self._worker.exitcode

    def stop(self):
        if self._worker and self._worker.is_alive():
            self._worker.terminate()
            self._worker.join(60)
            stuck = self._worker.is_alive()
            self._worker.kill()
            assert not stuck, "the worker did not stop"


@pytest.fixture
def project(tmp_path, settings, client):
    project = Project(tmp_path, settings, client)
    yield project
    project.stop()


@pytest.mark.parametrize(
    "files",
    [
        ["sales-agent/graph.py", "support-agent/graph.py"],
        ["sales/graph.py", "support/graph.py"],
        ["app/daily.py", "app/mailer/mailer.py"],
        ["1.intro.py", "1_intro.py"],
        ["agents/json.py", "my flow.py"],
    ],
    ids=" and ".join,
)
def test_each_file_is_its_own_module_in_either_order(project, files):
    project.write(dict.fromkeys(files, FLOW))
    graphs = [(f"g{number}", f"./{file}:graph") for number, file in enumerate(files)]
    modules = []
    for order in (graphs, graphs[::-1]):
        project.serve({"graphs": dict(order)})
        modules.append([project.run(name) for name, _ in graphs])
    assert modules[0] == modules[1]
    assert len(set(modules[0])) == len(files)


@pytest.mark.parametrize(
    ("dependency", "file", "neighbour", "statement", "module"),
    [
        ("backend", "backend/shop/flow.py", "backend/shop/prices.py", "import shop.prices", "shop.flow"),
        (".", "src/shop/flow.py", "src/shop/prices.py", "from shop import prices", "shop.flow"),
        (".", "shop/flow.py", "shop/prices.py", "from . import prices", "shop.flow"),
        (".", "shop/flow.py", "shop/prices.py", "import prices", "shop.flow"),
        ("langchain_openai", "shop/flow.py", "prices.py", "import prices", "shop.flow"),
    ],
)
def test_a_graph_imports_its_neighbours(project, dependency, file, neighbour, statement, module):
    project.write({file: statement + FLOW, neighbour: "TEA = 3"})
    project.serve({"dependencies": [dependency], "graphs": {"g": f"./{file}:graph"}})
    assert project.run() == module


def test_a_file_runs_once_however_it_is_named(project):
    project.write(
        {"flow.py": "import sys; print('imported', file=sys.stderr)" + FLOW, "other.py": "from flow import *"}
    )
    printed = project.serve({"graphs": {"a": "./other.py:graph", "b": "flow.py:graph", "c": "flow:graph"}})
    assert printed.count("imported") == 1


def test_any_callable_is_a_factory(project):
    factories = """
import functools

cached = functools.cache(lambda: graph)
partial = functools.partial(lambda made, config: made, graph)

class Maker:
    def __call__(self, config):
        return graph

maker = Maker()

def with_options(model: str = "small", retries=3):
    assert (model, retries) == ("small", 3)
    return graph

def with_a_typed_option(limit: int | None = None):
    assert limit is None
    return graph
"""
    project.write({"flow.py": FLOW + factories})
    names = ["cached", "partial", "maker", "with_options", "with_a_typed_option"]
    project.serve({"graphs": {name: f"./flow.py:{name}" for name in names}})
    assert [project.run(name) for name in names] == ["flow"] * len(names)


def test_a_signal_that_another_thread_takes_stops_the_worker(project):
    factory = """
import signal, threading

def stops():
    signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
    return graph
"""
    project.write({"flow.py": FLOW + factory})
    project.serve({"graphs": {"g": "./flow.py:stops"}})
    project.client.start("g", {})
    assert project.exit_code() == 0


ENV = "# keys\nexport CITY='Zürich'\nKEY=ab$CD9ef\nURL=${CITY}/v1 # where\nEMPTY=\nOUTSIDE=inner\n"
VALUES = {"CITY": "Zürich", "KEY": "ab$CD9ef", "URL": "Zürich/v1", "EMPTY": "", "OUTSIDE": "outer"}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_files_as_editors_save_them(project, encoding, newline):
    keys = json.dumps({"graphs": {"café": "./flow.py:graph"}, "env": ".env"}, indent="\t", ensure_ascii=False)
    texts = {"langgraph.json": keys, ".env": ENV, "flow.py": FLOW}
    project.write({name: text.replace("\n", newline).encode(encoding) for name, text in texts.items()})
    project.serve(OUTSIDE="outer")
    assert project.run("café", *VALUES) == VALUES


def test_the_other_forms_of_env(project):
    project.serve({"env": ["APP_NAME"]}, APP_NAME="shop")
    assert project.run("g", "APP_NAME") == {"APP_NAME": "shop"}
    project.serve({"env": {"TEXT": "a", "NUMBER": 5, "UNSET": None}})
    expected = {"TEXT": "a", "NUMBER": "5", "UNSET": None}
    assert project.run("g", *expected) == expected
    assert "missing.env, which does not exist" in project.serve({"env": "missing.env"})


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_an_env_file_that_is_not_utf8(project, encoding):
    text = "CITY=Zurich\n" if encoding == "utf-16-le" else "CITY=Zürich\n"
    project.write({".env": text.encode(encoding)})
    assert ".env is not UTF-8 text; save it as UTF-8" in project.refusal({"env": ".env"})


def test_an_env_file_under_an_ascii_locale(project, processes):
    project.write({".env": "CITY=Zürich", "langgraph.json": json.dumps({"graphs": GRAPHS, "env": ".env"})})
    command = [sys.executable, "-m", "stepmesh", "serve"]
    worker = processes.start(*command, cwd=project.folder, LC_ALL="C", PYTHONUTF8="0", STEPMESH_ADDRESS=free_address())
    assert worker.wait(60) == 1
    assert worker.log.read_text().endswith(".env has text that this locale cannot hold; set PYTHONUTF8=1\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it cannot be read"),
        (b"[]", 'it needs "graphs"'),
        (b'{"graphs": {"g": "./flow.py:graph"},\n}', "line 2"),
        ('{"graphs": {"café": "./flow.py:graph"}}'.encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_a_langgraph_json_that_cannot_be_read(project, content, cause):
    project.write({"langgraph.json": content})
    assert cause in project.refusal()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import os\nos.environ['API_KEY']", "flow.py, line 2: KeyError: 'API_KEY'"),
        ("import not_installed", "flow.py, line 1: ModuleNotFoundError: No module named 'not_installed'"),
        ("\n\ndef broken(:", "flow.py, line 3: SyntaxError"),
        ("import helper", "helper.py, line 2: JSONDecodeError"),
        ("import sys\nsys.exit('set API_KEY')", "flow.py, line 2: SystemExit: set API_KEY"),
        ("import sys\nsys.exit()", "flow.py, line 2: SystemExit"),
        ("raise ValueError('one\\ntwo')", "ValueError: one two"),
        ("other = 1", "./flow.py has no 'graph'"),
        ("graph = 1", "it is a int, not a compiled graph"),
        ("def graph(config, model): ...", "a factory may take a RunnableConfig, a ServerRuntime, both or neither"),
        ("from langgraph.graph import *\ngraph = StateGraph(MessagesState)", "must have an entrypoint"),
    ],
)
def test_code_that_cannot_be_loaded(project, code, cause):
    project.write({"flow.py": code, "helper.py": "import json\njson.loads('')"})
    refusal = project.refusal({})
    assert "graph 'g'" in refusal and cause in refusal


GUARDS = """
from langgraph_sdk import Auth

empty, greedy = Auth(), Auth()

@greedy.authenticate
def identify(session): ...
"""


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"graphs": {"g": "./src/flow.ts:graph"}}, "LangGraph.js graphs are not served"),
        ({"graphs": {"g": "./missing.py:graph"}}, "there is no Python file missing.py"),
        ({"graphs": {"g": "./flow.py"}}, "'./flow.py' is not MODULE:ATTR"),
        ({"graphs": {"g": {"description": "none"}}}, "graph 'g' needs a path"),
        ({"graphs": ["./flow.py:graph"]}, '"graphs" must be an object'),
        ({"dependencies": "."}, '"dependencies" must be a list'),
        ({"env": {"A=B": "c"}}, "\"env\" cannot set 'A=B'"),
        ({"Auth": {"path": "./auth.py:auth"}}, '"Auth" is no key of a langgraph.json, so it would guard nothing'),
        ({"http": {"enable_custom_routes_auth": True}}, '"http.enable_custom_routes_auth" is no key'),
        ({"encryption": {"path": "./crypto.py:encryption"}}, '"encryption" is not supported, and without it'),
        ({"store": {"path": "./store.py:store"}}, '"store.path" is not supported'),
        ({"checkpointer": {"path": "./saver.py:saver"}}, '"checkpointer.path" is not supported'),
        ({"checkpointer": {"ttl": {"default_ttl": 1e20}}}, '"checkpointer.ttl.default_ttl" must be'),
        ({"checkpointer": {"ttl": {"default_ttl": True}}}, '"checkpointer.ttl.default_ttl" must be'),
        ({"checkpointer": {"ttl": {"strategy": "keep"}}}, '"checkpointer.ttl.strategy" must be'),
        ({"auth": "./guards.py:empty"}, '"auth" must be an object'),
        ({"auth": {"path": None, "openapi": {}}}, '"auth" needs a "path"'),
        ({"auth": {"path": "./flow.py:graph"}}, "not a langgraph_sdk.Auth"),
        ({"auth": {"path": "./guards.py:empty"}}, "it has no @auth.authenticate function"),
        ({"auth": {"path": "./guards.py:greedy"}}, "takes 'session', and may take only"),
        ({"http": {"app": "./flow.py:graph"}}, "not a Starlette or FastAPI application"),
        ({"http": {"disable_store": "false"}}, '"http.disable_store" must be true or false'),
        ({"http": {"cors": {"max_age": 60.0}}}, '"http.cors.max_age" must be a whole number'),
        ({"env": 5}, '"env" must be a file'),
        ({"http": {"mount_prefix": "api"}}, "must start with a slash"),
        ({"http": {"middleware_order": "last"}}, '"http.middleware_order" must be'),
        ({"http": {"cors": {"allow_origins": "*"}}}, '"http.cors.allow_origins" must be a list'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_keys_that_are_refused(project, keys, cause):
    project.write({"guards.py": GUARDS})
    assert cause in project.refusal(keys)


# With the keys that are refused above, these two have all those of langgraph-cli 0.4.40's schema.
NOT_APPLIED = {
    "node_version": "20",
    "api_version": "0.16",
    "_INTERNAL_docker_tag": "tag",
    "base_image": "image",
    "image_distro": "wolfi",
    "pip_installer": "uv",
    "keep_pkg_tools": True,
    "priority": {"path": "./flow.py:priority"},
    "ui": {"g": "./ui.tsx"},
    "auth.openapi": {"security": [{"key": []}]},
    "auth.cache": {"ttl_seconds": 60},
    "checkpointer.serde.pickle_fallback": True,
    "http.of_a_later_release": True,
}
HEADERS = {"includes": ["x-shop-*"], "excludes": ["x-shop-key"]}
GROUPS = ["assistants", "threads", "runs", "store", "meta", "mcp", "a2a"]
APPLIED = {
    "$schema": "schema.json",
    "graphs": {"g": {"path": "./flow.py:graph", "description": "Tells"}},
    "env": {"A": "b"},
    "python_version": "3.12",
    "dockerfile_lines": ["RUN true"],
    "pip_config_file": "pip.conf",
    "source": {"kind": "uv", "root": ".", "package": "shop"},
    "webhooks": {"headers": {"x-app": "shop"}},
    "store": {
        "index": {"dims": 2, "embed": "./extras.py:embed", "fields": ["text"]},
        "ttl": {"refresh_on_read": False, "default_ttl": 1, "sweep_interval_minutes": 5},
    },
    "checkpointer": {
        "ttl": {"strategy": "delete", "default_ttl": 2, "sweep_interval_minutes": 5, "sweep_limit": 9},
        "serde": {"allowed_json_modules": [["shop"]], "allowed_msgpack_modules": True},
    },
    "auth": {"path": "./extras.py:auth", "disable_studio_auth": True},
    "http": {
        "app": "./extras.py:app",
        **{f"disable_{group}": True for group in [*GROUPS, "ui", "webhooks"]},
        "cors": {
            "allow_origins": ["https://shop.example"],
            "allow_origin_regex": "https://.*",
            "allow_methods": ["GET"],
            "allow_headers": ["x-in"],
            "expose_headers": ["x-out"],
            "allow_credentials": True,
            "max_age": 60,
        },
        "configurable_headers": HEADERS,
        "logging_headers": HEADERS,
        "middleware_order": "auth_first",
        "enable_custom_route_auth": True,
        "mount_prefix": "/api/",
    },
}
EXTRAS = """
from langgraph_sdk import Auth
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Route

auth = Auth()
auth.authenticate(lambda: "somebody")
app = Starlette(routes=[Route("/hello", lambda request: None)])
with_cors = Starlette(middleware=[Middleware(CORSMiddleware, allow_origins="https://shop.example", allow_methods="*")])

def embed(texts): ...
"""


@pytest.fixture
def declared(processes, settings):
    """Returns a function that reads the settings in force."""

    def read():
        flags = ["--address", settings.address, "--namespace", settings.namespace, "--json"]
        return json.loads(processes.command("project", *flags))["project"]

    return read


def test_every_key_is_applied_or_named(project, declared):
    keys = json.loads(json.dumps(APPLIED))
    for name, value in NOT_APPLIED.items():
        *sections, key = name.split(".")
        section = keys
        for part in sections:
            section = section[part]
        section[key] = value
    project.write({"extras.py": EXTRAS})
    warning, _serves = project.serve(keys).splitlines()
    assert set(warning.partition("these keys are not applied: ")[2].split(", ")) == set(NOT_APPLIED)
    cors = {
        "origins": ["https://shop.example"],
        "origin_pattern": "https://.*",
        "methods": ["GET"],
        "headers": ["x-in"],
        "exposed_headers": ["x-out"],
        "credentials": True,
        "max_age_seconds": 60,
    }
    found = declared()
    assert found["web"] == {
        "paths": ["/hello"],
        "authenticated": True,
        "disabled": GROUPS,
        "cors": cors,
        "included_headers": ["x-shop-*"],
        "excluded_headers": ["x-shop-key"],
        "mount_prefix": "/api",
    }
    index = {"dimensions": 2, "embedder": "./extras.py:embed", "fields": ["text"]}
    assert found["store"] == {"index": index, "default_ttl": "1m0s", "refresh_on_read": False}
    assert (found["auth"], found["thread_ttl"]) == (True, "2m0s")


def test_a_ttl_that_keeps_the_latest_checkpoint_deletes_no_thread(project, declared):
    project.serve({"checkpointer": {"ttl": {"strategy": "keep_latest", "default_ttl": 2}}})
    assert declared()["thread_trim_after"] == "2m0s"
    assert not declared().get("thread_ttl")


def test_cors_from_the_application_or_the_environment(project, declared):
    project.write({"extras.py": EXTRAS})
    project.serve({"http": {"app": "./extras.py:with_cors"}})
    cors = declared()["web"]["cors"]
    assert (cors["origins"], cors["methods"]) == (["https://shop.example"], ["*"])
    project.serve({}, CORS_ALLOW_ORIGINS="https://a.example,https://b.example")
    assert declared()["web"]["cors"]["origins"] == ["https://a.example", "https://b.example"]


def test_a_very_long_max_age(project, declared):
    project.serve({"http": {"cors": {"allow_origins": ["*"], "max_age": 10**10}}})
    assert declared()["web"]["cors"]["max_age_seconds"] >= 24 * 60 * 60
