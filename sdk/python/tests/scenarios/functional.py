"""@entrypoint and @task."""

import asyncio

from langgraph.cache.memory import InMemoryCache
from langgraph.config import get_stream_writer
from langgraph.func import entrypoint, task
from langgraph.types import CachePolicy, Command, RetryPolicy, interrupt

from scenarios.kit import Log, Scripted, answer_all, effect, line, scenario
from scenarios.nesting import asking


@task
def double(n):
    effect(f"double {n}")
    get_stream_writer()(f"doubling {n}")
    return (n, 2 * n)


@task
def confirm(what):
    return [double(10).result(), interrupt(what)]


@scenario(2, Command(resume="yes"), Command(resume="sure"), 3, Command(resume="no"), Command(resume="never"))
def entrypoint_with_resume_and_previous():
    @entrypoint()
    def flow(count, *, previous=None):
        effect("flow")
        doubled = [future.result() for future in [double(n) for n in range(count)]]
        answers = [interrupt("go on?"), confirm("really?").result()]
        return entrypoint.final(value=[doubled, answers, previous], save=count)

    return flow


@scenario(1, answer_all(str.upper), answer_all(str.title))
def parallel_tasks_that_ask():
    @entrypoint()
    def flow(_):
        return {"answers": [future.result() for future in [confirm("a?"), confirm("b?")]]}

    return flow


@scenario(3)
def async_tasks_with_retries_and_tokens():
    @task(retry_policy=RetryPolicy(initial_interval=0.001, jitter=False))
    async def fetch(n):
        if effect(f"fetch {n}") <= n:
            raise ConnectionError
        return n

    @task
    async def talk():
        return (await Scripted(replies=["tokens from inside a task"]).ainvoke("hi")).content

    @entrypoint()
    async def flow(count):
        return [await asyncio.gather(*map(fetch, range(count))), await double(1), await talk()]

    return flow


@scenario(1, None)
def finished_tasks_survive_a_failure():
    @task
    def fragile():
        if effect("fragile") == 1:
            raise ValueError("first time")
        return "fine"

    @entrypoint()
    def flow(n):
        return [double(n).result(), fragile().result()]

    return flow


@scenario(lambda session: session.run(session.token), lambda session: session.run(session.token))
def task_cache():
    @task(cache_policy=CachePolicy(ttl=600))
    def costly(key):
        return effect("costly")

    @entrypoint(cache=InMemoryCache())
    def flow(key):
        return costly(key).result()

    return flow


@scenario({"n": 1}, Command(resume="a"), Command(resume="b"))
def tasks_and_graphs_inside_each_other():
    @task
    def run_graph(n):
        return asking().compile().invoke({"n": n})["log"]

    return line(Log, work=lambda state: {"log": [double(4).result(), run_graph(state["n"]).result()]}).compile()


@scenario("Ada")
def a_task_takes_keywords_of_any_name():
    @task
    def greet(*, name, policy, task_context):
        return [name, policy, task_context]

    @entrypoint()
    def flow(name):
        return greet(name=name, policy="polite", task_context="door").result()

    return flow
