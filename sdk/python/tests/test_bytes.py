"""What the benchmark's agents send to Redis, and keep there, follows what they change."""

import base64
import os
import subprocess
from contextlib import contextmanager
from itertools import takewhile

import pytest

from meshes import ROOT, Processes, tool
from web import Connect

pytestmark = pytest.mark.xdist_group("bytes")

PROJECT = ROOT / "test" / "bench" / "peers" / "agent"
TOKENS = 200


class Redis:
    def __init__(self, url):
        self._url = url

    def ask(self, *command):
        return subprocess.check_output([tool("redis-cli"), "-u", self._url, *command], text=True)

    @contextmanager
    def commands(self):
        """Yields a list that afterwards holds the commands sent about the default namespace.

        The mesh's own beats and sweeps are left out, since their number depends on how long the block takes.
        """
        sent = []
        with subprocess.Popen([tool("redis-cli"), "-u", self._url, "MONITOR"], stdout=subprocess.PIPE) as monitor:
            try:
                assert monitor.stdout.readline() == b"OK\n"
                yield sent
                self.ask("ECHO", "the end")
                for line in takewhile(lambda line: not line.endswith(b'"the end"\n'), monitor.stdout):
                    origin, command = line.split(b"] ", 1)
                    if not origin.endswith(b" lua") and b'"stepmesh:default:' in command:
                        sent.append(command.decode("unicode_escape"))
            finally:
                monitor.terminate()

    def held(self):
        sizes = [self.ask("MEMORY", "USAGE", key, "SAMPLES", "0") for key in self.ask("KEYS", "*").split()]
        return sum(int(size.strip() or 0) for size in sizes)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    processes = Processes(tmp_path_factory.mktemp("bytes"))
    try:
        url, _ = processes.redis_and_nats()
        mesh = processes.web_dev("--redis", url)
        processes.worker("shapes.json", mesh, cwd=PROJECT)
        with Connect([mesh.http]) as connect:
            yield connect(), Redis(url)
    finally:
        processes.close()


def random_text(size):
    return base64.b64encode(os.urandom(size)).decode()[:size]


def image(size):
    block = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + random_text(size)}}
    return {"role": "user", "content": [block]}


def turn(client, thread, graph, number, *earlier):
    """Returns the text of the tokens that were streamed."""
    parts = client.runs.stream(
        thread,
        graph,
        input={"messages": [*earlier, {"role": "user", "content": str(number)}]},
        stream_mode=["messages-tuple", "values"],
        stream_subgraphs=True,
    )
    messages = [part.data[0] for part in parts if part.event.startswith("messages")]
    tokens = [message["content"] for message in messages if message["type"] == "AIMessageChunk" and message["content"]]
    assert len(tokens) == TOKENS
    return "".join(tokens)


def test_streamed_turns_take_at_most_eight_times_their_text(served):
    client, redis = served
    before = redis.held()
    thread = client.threads.create()["thread_id"]
    text = "".join(turn(client, thread, "agent", number) for number in range(20))
    assert len(text) < redis.held() - before <= 8 * len(text)


@pytest.mark.parametrize("graph", ["agent", "as_node", "in_node", "own_reducer"])
def test_a_turn_does_not_store_an_earlier_image_again(served, graph):
    client, redis = served
    thread = client.threads.create()["thread_id"]
    turn(client, thread, graph, 1, image(5_000_000))
    with redis.commands() as sent:
        text = turn(client, thread, graph, 2)
    assert len(text) < sum(map(len, sent)) <= 150_000


@pytest.mark.parametrize("graph", ["agent", "as_node", "in_node"])
def test_events_do_not_store_an_earlier_image_again(served, graph):
    client, redis = served
    thread = client.threads.create()["thread_id"]
    turn(client, thread, graph, 1, image(1_000_000))
    for number in range(2, 5):
        input = {"messages": [{"role": "user", "content": str(number)}]}
        with redis.commands() as sent:
            kinds = [part.event for part in client.runs.stream(thread, graph, input=input, stream_mode="events")]
        assert kinds.count("events") > TOKENS
        assert 0 < sum(map(len, sent)) <= 500_000


def test_sends_store_their_shared_document_once(served):
    client, redis = served
    document = random_text(200_000)
    with redis.commands() as sent:
        result = client.runs.wait(None, "shared_sends", input={"document": document, "readers": 300})
    assert result["read"] == 300 * len(document)
    assert len(document) < sum(map(len, sent)) <= 3_000_000
