"""Threads that LangGraph has written to PostgreSQL and SQLite, each stopped at every point at which it can stop."""

import contextlib
import hashlib
import os
import re
import sqlite3
import subprocess
import sys
import uuid
from datetime import datetime
from types import SimpleNamespace

import psycopg
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.postgres import PostgresStore
from langgraph.store.sqlite import SqliteStore
from langgraph.types import Command, StateSnapshot
from langgraph_sdk import get_sync_client

from importing import (
    GRAPHS,
    PROJECT,
    effects_in,
    finish_over_http,
    first_input,
    gist,
    import_command,
    next_command,
    run_import,
)
from meshes import ROOT, Processes, postgres, until
from stepmesh import Client, Settings
from stepmesh.langgraph import deploy

sys.path.append(str(PROJECT))
import leaving  # noqa: E402 (its classes must have the names that the project's worker knows)

pytestmark = pytest.mark.xdist_group("import_databases")

# The factory's threads have a shape of their own.
CONFIGURABLE = {"built": {"step_name": "special"}}
# A small project, which starts quickly.
SMALL = ("--project", "small.py:graphs")
PASSWORD = "s3cr3t%2Fw0rd"


def config_of(thread, graph):
    """Several of the graphs have the same nodes, so their threads name them."""
    return {"configurable": {"thread_id": thread, **CONFIGURABLE.get(graph, {})}, "metadata": {"graph_id": graph}}


def compiled(graph, saver):
    found = getattr(leaving, graph)
    return (found(config_of("", graph)) if callable(found) else found).copy({"checkpointer": saver})


def begin(app, config, graph, **options):
    with contextlib.suppress(ValueError):
        app.invoke(first_input(graph), config, **options)


def step(app, config, graph, **options):
    """Gives False if the thread had finished."""
    state = app.get_state(config)
    if state.tasks:
        command = next_command(graph, {question.id: question.value for question in state.interrupts})
        app.invoke(command and Command(**command), config, **options)
    return bool(state.tasks)


def write_stops(graph, saver, prefix, **options):
    """Writes one thread for each number of steps, and gives their ids."""
    app = compiled(graph, saver)
    threads = []
    while not threads or app.get_state(config_of(threads[-1], graph)).tasks:
        config = config_of(f"{prefix}-{graph}-{len(threads)}", graph)
        begin(app, config, graph, **options)
        for _ in threads:
            step(app, config, graph, **options)
        threads.append(config["configurable"]["thread_id"])
    return threads


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A mesh, with a worker that serves the project."""
    folder = tmp_path_factory.mktemp("served")
    processes = Processes(folder)
    mesh = processes.web_dev()
    processes.worker("langgraph.json", mesh, cwd=PROJECT, EFFECTS=str(folder / "here"))
    mesh.effects_here = folder / "here"
    mesh.effects_there = folder / "there"
    mesh.api = get_sync_client(url=f"http://{mesh.http}", api_key=None)
    with pytest.MonkeyPatch.context() as patch, Client(settings=Settings(address=mesh.address)) as mesh.client:
        patch.setenv("EFFECTS", str(mesh.effects_there))
        yield mesh
    processes.close()


@pytest.fixture(scope="module")
def server():
    with postgres() as url:
        yield url


@contextlib.contextmanager
def database(kind, server, folder):
    """A new one. The import of PostgreSQL has a password, and may only read."""
    if kind == "sqlite":
        file = folder / "app db.sqlite"
        with SqliteSaver.from_conn_string(file) as saver, SqliteStore.from_conn_string(file) as store:
            saver.conn.execute("PRAGMA synchronous=OFF")
            saver.setup()
            store.setup()
            yield SimpleNamespace(source=file, saver=saver, store=store)
        return
    name = f"app_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        admin.execute(f"CREATE USER {name} PASSWORD 's3cr3t/w0rd' IN ROLE pg_read_all_data")
    url = server.replace("/postgres?", f"/{name}?")
    with PostgresSaver.from_conn_string(url) as saver, PostgresStore.from_conn_string(url) as store:
        saver.setup()
        store.setup()
        yield SimpleNamespace(source=url.replace("postgres@", f"{name}:{PASSWORD}@"), saver=saver, store=store, url=url)


@pytest.fixture(params=["postgres", "sqlite"])
def source(request, server, tmp_path):
    with database(request.param, server, tmp_path) as made:
        made.prefix = uuid.uuid4().hex[:8]
        yield made


@pytest.fixture
def sqlite(tmp_path):
    with database("sqlite", None, tmp_path) as made:
        made.prefix = uuid.uuid4().hex[:8]
        yield made


@pytest.fixture(scope="module", params=["postgres", "sqlite"])
def imported(request, served, server, tmp_path_factory):
    """The threads of every graph, by graph. SQLite's were saved only when their runs ended."""
    with database(request.param, server, tmp_path_factory.mktemp("source")) as made:
        durability = "exit" if request.param == "sqlite" else "async"
        made.threads = {graph: write_stops(graph, made.saver, request.param, durability=durability) for graph in GRAPHS}
        outcome = run_import(served, made.source)
        assert outcome.left_out == {}
        assert (outcome.code, outcome.threads) == (0, {"created": sum(map(len, made.threads.values()))})
        yield made


def without_ids(value):
    """A message in a write gets an id here, if it had none."""
    if isinstance(value, dict):
        return {key: without_ids(one) for key, one in value.items() if not (key == "id" and "role" in value)}
    return list(map(without_ids, value)) if isinstance(value, list) else value


def once(questions):
    """LangGraph lists a question of a nested @task twice."""
    return list({question.id: question for question in questions}.values())


def shown(app, state: StateSnapshot, *, is_nested=False):
    """All that a snapshot shows but the ids of checkpoints and tasks, with the histories of its subgraphs."""
    tasks = [
        (
            task.name,
            task.path,
            task.error,
            once(task.interrupts),
            without_ids(task.result),
            task.state and history(app, task.state),
        )
        for task in state.tasks
    ]
    metadata = {key: value for key, value in state.metadata.items() if key not in _DERIVED}
    return state.values, sorted(tasks, key=lambda task: str(task[1])), metadata


_DERIVED = ("parents", "counters_since_delta_snapshot", "thread_id")


def history(app, config):
    states = list(app.get_state_history(config))
    ids = [state.config["configurable"]["checkpoint_id"] for state in states]
    parents = [
        state.parent_config and ids.index(state.parent_config["configurable"]["checkpoint_id"]) for state in states
    ]
    return [(parent, *shown(app, state)) for parent, state in zip(parents, states)]


# LangGraph reads the checkpoints of these graphs' nested ones with the wrong graph.
MISREAD = ("deep", "built_inside", "graph_in_task", "invoked_twice")


@pytest.mark.parametrize("graph", GRAPHS)
def test_threads_are_the_same_and_end_as_in_langgraph(graph, imported, served):
    there = compiled(graph, imported.saver)
    settings = Settings(address=served.address)
    with contextlib.closing(deploy(compiled(graph, InMemorySaver()), graph, serve=False, settings=settings)) as here:
        for thread in imported.threads[graph]:
            config = config_of(thread, graph)
            ours = here.get_state(config)
            theirs = there.get_state(config)
            assert (ours.values, ours.next, ours.interrupts) == (
                theirs.values,
                theirs.next,
                tuple(once(theirs.interrupts)),
            ), thread
            if graph not in MISREAD:
                assert history(here, config) == history(there, config), thread

    for thread in imported.threads[graph]:
        config = config_of(thread, graph)
        before = effects_in(served.effects_there, thread)
        while step(there, config, graph):
            pass
        ended = finish_over_http(served.api, thread, graph, {"configurable": CONFIGURABLE.get(graph, {})})
        assert ended == gist(there.get_state(config).values), thread
        repeated = sorted(before + effects_in(served.effects_here, thread))
        assert repeated == effects_in(served.effects_there, thread), thread


@pytest.mark.parametrize("graph", ["chat", "lasting", "workflow", "deep"])
def test_new_input_builds_on_what_was_imported(graph, imported, served):
    thread = imported.threads[graph][-1]
    there = compiled(graph, imported.saver)
    config = config_of(thread, graph)
    begin(there, config, graph)
    while step(there, config, graph):
        pass
    served.api.runs.wait(thread, graph, input=first_input(graph))
    assert finish_over_http(served.api, thread, graph) == gist(there.get_state(config).values)


def ask(saver, thread, *answers):
    app = compiled("questions", saver)
    config = {"configurable": {"thread_id": thread}}
    if not app.get_state(config).tasks:
        app.invoke({"log": []}, config)
    for answer in answers:
        app.invoke(Command(resume=answer), config)
    return app, config


def open_questions(served, thread):
    return [question["value"] for question in served.api.threads.get_state(thread)["interrupts"]]


def test_branches_times_and_saved_ids_over_http(sqlite, served):
    thread = sqlite.prefix
    app = compiled("chat", sqlite.saver)
    config = {"configurable": {"thread_id": thread}, "metadata": {"user": "ann"}}
    for turn in range(15):  # more checkpoints than are loaded at once
        app.invoke({"messages": f"turn {turn}"}, config)
    first_reply = list(app.get_state_history(config))[-3]
    app.invoke({"messages": "instead"}, app.update_state(first_reply.config, {"messages": "edited"}))
    theirs = list(app.get_state_history(config))
    asking, asked = ask(sqlite.saver, f"{thread}-asks", "ann")
    assert run_import(served, sqlite.source, *SMALL).threads == {"created": 2}

    api = served.api
    found = api.threads.get(thread)
    assert (found["status"], found["metadata"]["graph_id"]) == ("idle", "chat")
    assert datetime.fromisoformat(found["created_at"]) == datetime.fromisoformat(theirs[-1].created_at)
    assert datetime.fromisoformat(found["updated_at"]) == datetime.fromisoformat(theirs[0].created_at)
    assert thread in [one["thread_id"] for one in api.threads.search(metadata={"graph_id": "chat"}, limit=1000)]
    ours = api.threads.get_history(thread, limit=100)
    assert [gist(state["values"]) for state in ours] == [gist(state.values) for state in theirs]
    assert ours[-1]["metadata"]["user"] == "ann"
    for position, state in enumerate(theirs):
        saved_id = state.config["configurable"]["checkpoint_id"]
        assert api.threads.get_state(thread, checkpoint_id=saved_id) == ours[position]
        lag = datetime.fromisoformat(ours[position]["created_at"]) - datetime.fromisoformat(state.created_at)
        assert abs(lag.total_seconds()) < 5
    assert api.threads.get_history(thread, limit=100, before=theirs[4].config) == ours[5:]
    saved_id = first_reply.config["configurable"]["checkpoint_id"]
    forked = api.runs.wait(thread, "chat", input={"messages": "again"}, checkpoint_id=saved_id)
    assert [text for _, text in gist(forked)] == ["turn 0", "re: turn 0", "again", "re: again"]

    # A trim frees the values of the checkpoints that it deletes, though those were stored later than all of them.
    def stored_bytes():
        return api.http.get(f"/threads/{thread}/storage")["channel_values"]["bytes"]

    untrimmed = stored_bytes()
    api.http.post("/threads/prune", json={"thread_ids": [thread], "strategy": "keep_latest"})
    until(lambda: stored_bytes() < untrimmed / 3, "the trim", seconds=60)
    assert gist(api.threads.get_state(thread)["values"]) == gist(forked)

    # An application has kept the ids of a question and of its checkpoint.
    paused = asking.get_state(asked)
    assert api.threads.get(f"{thread}-asks")["status"] == "interrupted"
    saved_id = paused.config["configurable"]["checkpoint_id"]
    api.runs.wait(
        f"{thread}-asks", "questions", command={"resume": {paused.interrupts[0].id: 7}}, checkpoint_id=saved_id
    )
    assert finish_over_http(api, f"{thread}-asks", "questions")[1:3] == ["name=ann", "age=7"]


def test_catches_up_and_never_overwrites(source, served):
    same, ahead, both, here, taken = (f"{source.prefix}-{name}" for name in ("same", "ahead", "both", "here", "taken"))
    folder = (source.prefix, "notes")
    for name in (same, ahead, both, here, taken):
        ask(source.saver, name)
        source.store.put(folder, name, {"v": 1})
    source.store.put(folder, "fleeting", {"v": 1}, ttl=60)
    api = served.api
    api.threads.create(thread_id=taken, metadata={"own": True})
    api.store.put_item(folder, taken, {"v": "own"})
    names_taken = {taken, "/".join((*folder, taken))}

    dry = run_import(served, source.source, *SMALL, "--dry-run")
    assert (dry.threads, dry.items) == ({"created": 4, "left_out": 1}, {"created": 5, "left_out": 1})
    assert [found.id for found in served.client.threads() if source.prefix in found.id] == [taken]
    assert len(api.store.search_items(folder)["items"]) == 1

    first = run_import(served, source.source, *SMALL)
    assert (first.code, first.threads, first.items, first.left_out.keys()) == (1, dry.threads, dry.items, names_taken)
    stored = api.store.get_item(folder, same)
    assert datetime.fromisoformat(stored["created_at"]).timestamp() == seconds_of(source.store.get(folder, same))
    assert served.client.store.get(folder, "fleeting").expires_at is not None

    for name in (ahead, both):
        ask(source.saver, name, "there")  # it adds no checkpoint, and only replaces a write
    for name in (both, here):
        api.runs.wait(name, "questions", command={"resume": "here"})
        api.store.put_item(folder, name, {"v": "here"})
    written = seconds_of(source.store.get(folder, both))
    while seconds_of(source.store.get(folder, both), "updated_at") == written:  # SQLite's times are whole seconds
        for name in (ahead, both):
            source.store.put(folder, name, {"v": 2})

    second = run_import(served, source.source, *SMALL)
    assert second.threads == {"updated": 1, "unchanged": 2, "left_out": 2}
    assert second.items == {"updated": 1, "unchanged": 3, "left_out": 2}
    assert "both at the source and on the mesh" in second.left_out[both]
    names = [finish_over_http(api, name, "questions")[1] for name in (same, ahead, both, here)]
    assert names == ["name=answer to name", "name=there", "name=here", "name=here"]
    assert [api.store.get_item(folder, name)["value"]["v"] for name in (same, ahead, both, here, taken)] == [
        *(1, 2, "here", "here", "own")
    ]
    assert api.threads.get(taken)["metadata"] == {"own": True}


def seconds_of(item, time="created_at"):
    moment = getattr(item, time)
    return datetime.fromisoformat(f"{moment.isoformat()}{'' if moment.tzinfo else 'Z'}").timestamp()


def test_a_thread_that_cannot_be_imported_is_named_and_absent(sqlite, served):
    good, damaged, alien, renamed, large = (f"{sqlite.prefix}-{name}" for name in range(5))
    for name in (good, damaged):
        ask(sqlite.saver, name)
    for name, graph in ((alien, "nested"), (renamed, "stopped")):
        begin(compiled(graph, sqlite.saver), {"configurable": {"thread_id": name}}, graph)
    app, config = ask(sqlite.saver, large, "a", "b", "c")
    app.invoke({"log": ["x" * (33 << 20)]}, config)
    newest = "SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = ?"
    sqlite.saver.conn.execute(f"UPDATE checkpoints SET checkpoint = x'c1' WHERE checkpoint_id = ({newest})", [damaged])
    sqlite.saver.conn.commit()

    outcome = run_import(served, sqlite.source, *SMALL, "--graph", "stopped")
    assert (outcome.code, outcome.threads) == (1, {"created": 1, "left_out": 4})
    assert "cannot be read" in outcome.left_out[damaged]
    assert "has none of its nodes 'middle', 'other'" in outcome.left_out[alien]
    assert "before node 'publish', which its graph no longer has" in outcome.left_out[renamed]
    assert "too large for the mesh" in outcome.left_out[large]
    assert [found.id for found in served.client.threads() if sqlite.prefix in found.id] == [good]


def test_another_database_does_not_replace_a_thread(sqlite, served, tmp_path):
    ask(sqlite.saver, sqlite.prefix)
    run_import(served, sqlite.source, *SMALL)
    with SqliteSaver.from_conn_string(tmp_path / "other.sqlite") as other:
        ask(other, sqlite.prefix, "other")
    assert (
        "did not come from this source" in run_import(served, tmp_path / "other.sqlite", *SMALL).left_out[sqlite.prefix]
    )
    assert open_questions(served, sqlite.prefix) == ["name"]

    ask(sqlite.saver, sqlite.prefix, "same")
    sqlite.saver.conn.execute("VACUUM INTO ?", [str(tmp_path / "copy.sqlite")])
    assert run_import(served, f"sqlite:///{tmp_path}/copy.sqlite", *SMALL).threads == {"updated": 1}
    assert open_questions(served, sqlite.prefix) == ["age"]


def test_goes_on_after_a_kill(sqlite, served):
    total = 120
    for number in range(total):
        ask(sqlite.saver, f"{sqlite.prefix}-{number}", "ann")
    namespace = ("--namespace", sqlite.prefix)
    with Client(settings=Settings(address=served.address, namespace=sqlite.prefix)) as client:
        command = import_command(served, sqlite.source, *SMALL, *namespace)
        with subprocess.Popen(command, cwd=PROJECT, stdout=subprocess.PIPE) as importer:
            until(lambda: next(iter(client.threads()), None) or importer.poll() is not None, "the first thread")
            importer.kill()
            importer.stdout.read()  # it ends when the Python process has, too
        for thread in client.threads():
            assert len(list(client.history(thread.id))) == 3
        outcome = run_import(served, sqlite.source, *SMALL, *namespace)
        assert outcome.threads["unchanged"] > 0
        assert outcome.threads["unchanged"] + outcome.threads["created"] == total == len(list(client.threads()))


def test_an_old_sqlite_file_is_left_as_it_is(served, tmp_path):
    """LangGraph's own reader would add a column to it, and change its journal mode."""
    file = tmp_path / "old.sqlite"
    thread = uuid.uuid4().hex
    with SqliteSaver.from_conn_string(file) as saver:
        ask(saver, thread, "ann")
    with contextlib.closing(sqlite3.connect(file)) as connection:
        connection.executescript("ALTER TABLE writes DROP COLUMN task_path; PRAGMA journal_mode=DELETE")
        # Earlier releases gave all of a task's questions the id of its first.
        first_id = with_first_id(connection, saver.serde)
    before = hashlib.sha256(file.read_bytes()).digest()
    assert run_import(served, file, *SMALL).threads == {"created": 1}
    assert hashlib.sha256(file.read_bytes()).digest() == before
    assert os.listdir(tmp_path) == ["old.sqlite"]
    served.api.runs.wait(thread, "questions", command={"resume": {first_id: 7}})
    assert finish_over_http(served.api, thread, "questions")[1:4] == ["name=ann", "age=7", "town=answer to town"]


def with_first_id(connection, serde):
    """Gives the open question the id of the first one, and returns that."""
    task_id, *stored = connection.execute(
        "SELECT task_id, type, value FROM writes WHERE channel = '__interrupt__'"
    ).fetchone()
    (question,) = serde.loads_typed(tuple(stored))
    question.id = type(question).from_ns(None, f"form:{task_id}").id
    connection.execute(
        "UPDATE writes SET type = ?, value = ? WHERE channel = '__interrupt__'", serde.dumps_typed([question])
    )
    connection.commit()
    return question.id


def test_postgres_is_only_read_even_by_its_owner(served, server, tmp_path):
    with database("postgres", server, tmp_path) as made, psycopg.connect(made.url, autocommit=True) as connection:
        name = uuid.uuid4().hex
        ask(made.saver, name)
        made.store.put((name,), "key", {"v": 1}, ttl=60)
        # Every transaction that writes takes an id, and nothing else in this server does.
        connection.execute("ALTER SYSTEM SET autovacuum = off")
        connection.execute("SELECT pg_reload_conf()")
        next_id = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text"
        before = connection.execute(next_id).fetchone()
        outcome = run_import(served, made.url, *SMALL)
        assert (outcome.threads, outcome.items) == ({"created": 1}, {"created": 1})
        assert connection.execute(next_id).fetchone() == before


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("postgresql+psycopg://nobody:hunter2@{host}/postgres", "password authentication failed"),
        ("postgresql://nobody:hunter2%zz@{host}/postgres", "cannot be reached"),
        ("postgresql://nobody:a@hunter2/b@{host}/postgres", "percent-encode"),
        ("host=127.0.0.1 port={port} user=nobody password=a hunter2", "KEY=VALUE"),
        ("mysql://nobody:hunter2@{host}/app", "must start with postgresql://"),
        ("postgresql://postgres@{host}/postgres?password=hunter2", "has neither the table"),
        ("- postgresql://nobody:hunter2@{host}/postgres", "unexpected argument"),
    ],
)
def test_a_bad_source_is_refused_without_its_password(source, said, served, server):
    host = server.split("@")[1].split("/")[0]
    source = source.format(host=host, port=host.partition(":")[2])
    command = import_command(served, *(source.split() if source[0] == "-" else [source]), *SMALL)
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
    assert "hunter2" not in done.stderr


def test_the_manuals_example_with_a_class_of_its_script(served, processes, tmp_path):
    """A script stores its classes under `__main__`, and the import knows it by its file's name."""
    (program,) = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/moving.md").read_text(), re.DOTALL | re.MULTILINE)
    own_class = "import dataclasses\n@dataclasses.dataclass\nclass Item:\n    name: str\n"
    (tmp_path / "shop.py").write_text(own_class + program.replace('"kettle"', 'Item("kettle")'))
    subprocess.run([sys.executable, "shop.py"], cwd=tmp_path, check=True)
    command = import_command(served, "shop.sqlite", "--project", "shop.py:orders")
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert f"```\n{printed}```" in (ROOT / "docs/moving.md").read_text()
    processes.worker("shop.py:orders", served, cwd=tmp_path)
    processes.command("resume", "order-1", "true", "--address", served.address)
    item = {"$t": "object", "$c": "shop:Item", "name": "kettle"}
    assert served.client.state("order-1").values == {"item": item, "approved": True}
