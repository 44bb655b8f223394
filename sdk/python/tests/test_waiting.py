"""Events, deadlines, schedules, webhooks and limits, in plain workers and clients."""

import asyncio
import base64
import queue
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

import stepmesh
from meshes import until
from specs import chain
from stepmesh import Allowance, AsyncClient, DeadlinePassed, EventReceipt, StepmeshError, Worker


@pytest.fixture
def serve(client, settings):
    """Gives what serves a function as the only node of the graph "g"."""

    def serve(function):
        worker = Worker()
        worker.node(name="work")(function)
        client.register_graph(chain("g", "work"))
        return worker.serving(settings)

    return serve


def ended(client, thread):
    until(lambda: client.thread(thread).status in ("idle", "failed"), "the thread to go on by itself")
    return client.join(thread, client.thread(thread).run_id).output["output"]


def test_events_by_thread_and_by_key(serve, client):
    def work(state):
        return {"output": [stepmesh.wait_for_event("note"), stepmesh.wait_for_event("paid", key="7", timeout=600)]}

    with serve(work):
        assert client.send_event("note", "early", thread="t", id="n") == [
            EventReceipt("t", awaited=False, repeat=False)
        ]
        assert client.send_event("note", "again", thread="t", id="n")[0].repeat
        assert client.thread("t").kept_events == 1
        run = client.start("g", {}, thread="t")
        (awaited,) = until(lambda: client.thread("t").awaited_events, "the wait")
        assert (awaited.name, awaited.key, awaited.node) == ("paid", "7", "work")
        assert awaited.deadline > datetime.now(UTC)
        assert client.send_event("paid", key="8") == []
        assert client.send_event("paid", {"cents": 5}, key="7") == [EventReceipt("t", awaited=True, repeat=False)]
        assert client.join("t", run.id).output["output"] == ["early", {"cents": 5}]


def test_an_async_wait_times_out(serve, settings):
    async def work(state):
        try:
            await stepmesh.await_for_event("paid", timeout=timedelta(milliseconds=50))
        except DeadlinePassed:
            return {"output": await stepmesh.await_for_event("note")}

    async def call():
        async with AsyncClient(settings=settings) as client:
            await client.send_event("note", 3, thread="t")
            return await client.invoke("g", {}, thread="t")

    with serve(work):
        assert asyncio.run(call()).output["output"] == 3


@pytest.mark.parametrize("default", [None, False, {"by": "nobody"}])
def test_a_question_takes_its_default_and_a_late_answer_is_refused(serve, client, default):
    with serve(lambda state: {"output": [stepmesh.interrupt("ok?", timeout=0.05, default=default)]}):
        (question,) = client.invoke("g", {}, thread="t").run.interrupts
        assert question.deadline
        assert ended(client, "t") == [default]
        with pytest.raises(DeadlinePassed):
            client.invoke(thread="t", answers={question.id: True})


def test_a_lapse_that_ends_a_task_keeps_its_code_and_is_asked_afresh(serve, client):
    def work(state):
        try:
            stepmesh.interrupt("ok?")
        except DeadlinePassed as error:
            raise ValueError("nobody approved") from error

    with serve(work):
        client.invoke("g", {}, thread="t", question_timeout=0.05)
        with pytest.raises(DeadlinePassed, match="nobody approved"):
            ended(client, "t")
        assert client.invoke(thread="t", question_timeout=600).paused
        assert client.thread("t").deadline > datetime.now(UTC)


def test_a_runs_delay_and_timeout(serve, client):
    with serve(lambda state: stepmesh.wait_for_event("never")):
        delayed = client.start("g", {}, thread="later", delay=timedelta(hours=1), priority=-2)
        assert client.thread("later").delayed_until == delayed.not_before > datetime.now(UTC)
        with pytest.raises(DeadlinePassed, match="timeout"):
            client.invoke("g", {}, thread="t", timeout=0.1)
        (run,) = client.runs("t")
        assert run.deadline - run.started_at == timedelta(seconds=0.1)
    with pytest.raises(TypeError, match="needs a timeout"):
        client.start("g", {}, default_answer=None)


def test_schedules(serve, client):
    end = datetime(2100, 1, 1, tzinfo=UTC)
    with serve(lambda state: {"output": state["input"]}):
        made = client.create_schedule(
            "0 9 * * *", "g", {"input": 1}, id="s", thread="t", time_zone="Asia/Tokyo", ends_at=end, paused=True
        )
        assert (made.cron, made.ends_at, made.next_tick_at, made.last_tick) == ("0 9 * * *", end, None, None)
        client.update_schedule("s", cron="* * * * * *", input={"input": 2}, paused=False, schedule_metadata={"a": 1})
        tick = until(lambda: client.schedule("s").last_tick, "a tick")
        assert client.join("t", tick.run_id).output["output"] == 2
        client.update_schedule("s", ends_at=None, question_timeout=5, default_answer=None, modes=["values"])
        (listed,) = client.schedules()
        assert (listed.time_zone, listed.ends_at, listed.metadata) == ("Asia/Tokyo", None, {"a": 1})
        client.delete_schedule("s")
    assert not list(client.schedules())
    with pytest.raises(StepmeshError, match="Mars"):
        client.create_schedule("@daily", "g", {}, time_zone="Mars")
    with pytest.raises(ValueError, match="needs a time zone"):
        client.create_schedule("@daily", "g", {}, ends_at=end.replace(tzinfo=None))


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.put((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts = queue.Queue()
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_a_webhook_is_signed_listed_and_sent_again(serve, client, receiver):
    origin = f"http://127.0.0.1:{receiver.server_port}"
    other = "whsec_" + base64.b64encode(b"k" * 32).decode()
    with serve(lambda state: {"output": "é"}):
        run = client.invoke("g", {}, thread="t", webhook=f"{origin}/done").run
    post = receiver.posts.get(timeout=120)
    payload = Webhook(client.webhook_secret()).verify(*post)
    assert (payload["run_id"], payload["status"], payload["values"]["output"]) == (run.id, "success", "é")
    with pytest.raises(WebhookVerificationError):
        Webhook(other).verify(*post)
    (delivery,) = until(lambda: list(client.deliveries(thread="t", status="delivered")), "the delivery")
    assert (delivery.run_id, delivery.origin, delivery.tries) == (run.id, origin, 1)
    client.set_webhook_secret(other)
    client.resend(delivery.id)
    assert Webhook(other).verify(*receiver.posts.get(timeout=120))["run_id"] == run.id


def test_a_limit_holds_a_task_back(serve, client):
    hourly = Allowance(rate=1, per=3600)
    with serve(lambda state: {"output": 1}):
        client.set_limit("slow", node="work", key="context.user", per_key=hourly)
        client.invoke("g", {}, context={"user": "ada"})
        held = client.start("g", {}, thread="t", context={"user": "ada"})
        until(lambda: client.limits()[0].waiting == 1, "the task to wait")
        client.invoke("g", {}, context={"user": "bo"})
        (limit,) = client.limits()
        assert (limit.node, limit.total, limit.per_key, limit.waiting) == ("work", None, hourly, 1)
        client.delete_limit("slow")
        assert client.join("t", held.id).output["output"] == 1
    with pytest.raises(TypeError, match="only one"):
        client.set_limit("both", node="a", tool="b")
