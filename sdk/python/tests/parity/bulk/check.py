"""Requests that reach many runs or threads. Each function returns what a client sees."""

import json
import time
import uuid

from web import status


def user(name):
    return {"authorization": f"Bearer {name}"}


def new_thread(c):
    return c.threads.create()["thread_id"]


def reaches(c, run, wanted):
    deadline = time.monotonic() + 60
    while (now := c.runs.get(run["thread_id"], run["run_id"])["status"]) != wanted and time.monotonic() < deadline:
        time.sleep(0.05)
    return now


def check_a_batch(connect):
    c = connect(**user("batcher"))
    runs = c.runs.create_batch([{"assistant_id": "count", "input": {"n": n}, "on_completion": "keep"} for n in (1, 5)])
    ended = [reaches(c, run, "success") for run in runs]
    values = [c.threads.get_state(run["thread_id"])["values"] for run in runs]
    return [ended, values, status(c.runs.create_batch, [])]


def check_cancelling_many(connect):
    c = connect(**user("canceller"))
    t = new_thread(c)
    active = c.runs.create(t, "slow", input={"n": 0})
    reaches(c, active, "running")
    queued = c.runs.create(t, "slow", input={"n": 0})
    by_id = {"thread_id": t, "run_ids": [active["run_id"], str(uuid.uuid4())]}
    return [
        status(connect(**user("stranger")).runs.cancel_many, status="all"),
        status(connect(**user("stranger")).runs.cancel_many, **by_id),
        status(connect(**user("viewer")).runs.cancel_many, status="all"),
        status(c.runs.cancel_many, status="pending"),
        [reaches(c, queued, "interrupted"), reaches(c, active, "running")],
        status(c.runs.cancel_many, **by_id),
        reaches(c, active, "interrupted"),
        status(c.runs.cancel_many, status="all"),
        status(c.runs.cancel_many, thread_id=t),
        status(c.runs.cancel_many, thread_id=t, status="all"),
    ]


def check_pruning(connect):
    c = connect(**user("pruner"))
    t = new_thread(c)
    return [
        status(connect(**user("stranger")).threads.prune, [t]),
        status(connect(**user("viewer")).threads.prune, [t]),
        status(c.threads.prune, [t, str(uuid.uuid4())]),
        status(c.threads.get, t),
        c.threads.prune([t]),
        status(c.threads.get, t),
        c.threads.prune([]),
    ]


def check_deleting_an_assistant_with_its_threads(connect):
    c = connect(**user("deleter"))
    stranger = connect(**user("stranger"))
    assistant = c.assistants.create("count")["assistant_id"]
    threads = [(c, new_thread(c)), (stranger, new_thread(stranger))]
    for client, t in threads:
        client.runs.wait(t, assistant, input={"n": 0})
    unused = new_thread(c)
    c.assistants.delete(assistant, delete_threads=True)
    return [status(client.threads.get, t) for client, t in [*threads, (c, unused)]]


def check_extracting(connect):
    c = connect(**user("extractor"))
    c.runs.wait(new_thread(c), "count", input={"n": 1, "seen": [{"a": 1}, {"a": 2}]})
    paths = {"n": "values.n", "last": "values.seen[-1].a", "far": "values.seen[7]", "owner": "metadata.owner"}
    return [c.threads.search(select=["status"], extract=paths), status(c.threads.search, extract={"n": "state.n"})]


def frames(response, runs):
    """The event, the data without ids, and the id of each frame, up to the end of so many runs."""
    found = []
    frame = {}
    for line in response.iter_lines():
        name, _, value = line.partition(": ")
        frame[name] = value
        if name == "id":
            data = {key: value for key, value in json.loads(frame["data"]).items() if key != "run_id"}
            found.append((frame["event"], data, value))
            runs -= data.get("status") == "run_done"
        if not runs:
            break
    return found


def check_a_threads_stream(connect):
    c = connect(**user("follower"))
    http = connect.http(**user("follower"))
    t = new_thread(c)
    for n, mode in [(1, "updates"), (5, "values"), (7, "updates")]:
        run = c.runs.create(t, "count", input={"n": n}, stream_mode=mode, stream_resumable=True)
        reaches(c, run, "success")

    def read(after, runs, modes="run_modes"):
        options = {"headers": {"last-event-id": after}, "params": {"stream_modes": modes}}
        with http.stream("GET", f"/threads/{t}/stream", **options) as response:
            return frames(response, runs)

    whole = read("-", 3)
    streams = [whole, read(whole[4][2], 2), read("-", 3, "lifecycle")]
    return [[frame[:2] for frame in stream] for stream in streams]


def check_what_a_thread_stores(connect):
    c = connect(**user("measurer"))
    t = new_thread(c)
    c.runs.wait(t, "count", input={"n": 1})
    stored = connect.http(**user("measurer")).get(f"/threads/{t}/storage").json()
    parts = [stored[part]["bytes"] for part in ("checkpoints", "channel_values", "pending_writes")]
    hidden = connect.http(**user("stranger")).get(f"/threads/{t}/storage").status_code
    return [sorted(stored), stored["checkpoints"]["count"], stored["total_bytes"] == sum(parts), hidden]
