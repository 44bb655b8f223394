"""Draws cases with nested graphs, whose scripts read, edit and fork them.

Each call is chosen by looking at what the calls before it have left on LangGraph, so that it names a subgraph and a
checkpoint that exist. Failures, streams and answers without an id are only for graphs whose nodes run alone: beside
other nodes, what they give is a matter of timing.
"""

import random
from collections.abc import Iterator, Sequence
from typing import Any

from oracle.player import Player
from oracle.values import Obj, canon, plain

START = "__start__"
DEEPEST = 2


def draw_ops(rng: random.Random, path: str, depth: int, *, alone: bool) -> list[Obj]:
    ops: list[Obj] = []
    entry: Any = path
    if rng.random() < (0.45 if depth else 0.15):
        ops.append({"interrupt": {"$text": [path, "?", {"$get": ["mix"]}]}})
        entry = {"$text": [path, "=", {"$var": ["answer"]}]}
    elif alone and rng.random() < 0.1:
        ops.append({"fail": 1})
    update: Obj = {"log": [entry], "mix": rng.randrange(1, 9)}
    if alone:
        update[f"own{depth}"] = path
    return [*ops, {"write": update}]


def draw_graph(rng: random.Random, prefix: str = "", depth: int = 0, *, alone: bool) -> Obj:
    """A line of stages, each of one node or, unless nodes run `alone`, of two that run at once."""
    names = iter("abcdef" if depth == 0 else "klmnop" if depth == 1 else "uvwxyz")
    stages = [[next(names) for _ in range(1 if alone else rng.choice([1, 2]))] for _ in range(rng.randint(2, 3))]
    everyone = [name for stage in stages for name in stage]
    nested = rng.sample(everyone, rng.choice([1, 1, 2] if depth == 0 else [0, 0, 1] if depth < DEEPEST else [0]))
    graph: Obj = {
        "channels": {"log": "append", "mix": "custom:fold", f"own{depth}": "last_value"},
        "nodes": [],
        "edges": [[START, name] for name in stages[0]],
        "joins": [],
        "routes": [],
    }
    for stage in stages:
        for name in stage:
            node: Obj = {"name": name}
            if name in nested:
                node["graph"] = draw_graph(rng, f"{prefix}{name}/", depth + 1, alone=alone)
                node["invoked"] = rng.random() < 0.4
            else:
                node["ops"] = draw_ops(rng, prefix + name, depth, alone=alone)
            graph["nodes"].append(node)
    for sources, targets in zip(stages, stages[1:]):
        if len(sources) > 1:
            graph["joins"] += [{"from": sources, "to": target} for target in targets]
        elif rng.random() < 0.3:
            is_even = {"$eq": [{"$mod": [{"$get": ["mix"]}, 2]}, 0]}
            graph["routes"].append({"from": sources[0], "to": {"$if": [is_even, targets, targets[0]]}})
        else:
            graph["edges"] += [[sources[0], target] for target in targets]
    if depth and rng.random() < 0.35:
        graph[rng.choice(["interrupt_before", "interrupt_after"])] = [rng.choice(everyone)]
    return {key: value for key, value in graph.items() if value}


def started(player: Player, graph: Obj, inside: list[str]) -> Iterator[tuple[list[str], Obj]]:
    """The graph, and each one inside it that has a checkpoint, with the way to it."""
    if not player.checkpoints({"inside": inside}):
        return
    yield inside, graph
    for node in graph["nodes"]:
        way = [*inside, node["name"]]
        if "graph" in node and player.locate({"inside": way}):
            yield from started(player, node["graph"], way)


def draw_edit(rng: random.Random, graph: Obj, pending: Sequence[str]) -> Obj:
    """An edit as input leaves the `pending` nodes to run beside the entry, so it is drawn only if there are none."""
    values = {"log": [f"edit{rng.randrange(9)}"], "mix": rng.randrange(1, 9)}
    as_node = rng.choice([node["name"] for node in graph["nodes"]])
    forms: list[Obj] = [
        {"values": values},
        {"values": values, "as_node": as_node},
        {"values": None, "as_node": "__copy__"},
        {"values": None, "as_node": "__end__"},
        {"values": values, "as_node": "__input__"},
    ]
    return {"call": "update_state"} | rng.choices(forms, [4, 4, 1, 1, 0 if set(pending) - {START} else 3])[0]


class Script:
    """Draws the calls of one case. Each must have been played before the next is drawn."""

    def __init__(self, rng: random.Random, player: Player, top: Obj, *, alone: bool) -> None:
        self.rng = rng
        self.player = player
        self.top = top
        self.alone = alone
        # LangGraph keeps an answer without an id, and gives it to a later question if the call has none for that. So a
        # script gives such an answer either in every call that continues, or in none.
        self.by_id = not alone or rng.random() < 0.5

    def run(self, **arguments: Any) -> Obj:
        if self.alone and self.rng.random() < 0.4:
            return {"call": "stream", "modes": ["updates"], **arguments}
        return {"call": "invoke", **arguments}

    def continuation(self, *, knows_ids: bool = True) -> Obj:
        rng = self.rng
        state = self.player.app.get_state(self.player.thread({}))
        questions = sorted(plain(state.interrupts))
        answer = f"yes{rng.randrange(9)}"
        if state.tasks and not self.by_id:
            return self.run(command={"resume": answer})
        if questions and knows_ids:
            answered = rng.sample(questions, rng.choice([1, len(questions)]))
            return self.run(command={"resume_map": [[question, answer] for question in answered]})
        return self.run(input=None if state.tasks else {"log": ["again"]})

    def is_awaited(self, inside: list[str]) -> bool:
        """Whether each graph around a subgraph is still at the superstep in which that ran."""
        for depth, name in enumerate(inside):
            newest = self.player.checkpoints({"inside": inside[:depth]})[-1]
            if name not in newest.next:
                return False
        return True

    def action(self) -> Iterator[Obj]:
        rng = self.rng
        graphs = list(started(self.player, self.top, []))
        inside, graph = rng.choice([*graphs, *graphs[1:]])
        place: Obj = {"inside": inside} if inside else {}
        checkpoints = self.player.checkpoints(place)
        index = rng.randrange(len(checkpoints))
        past = place | {"checkpoint": index}
        action = rng.choices(["continue", "read", "edit", "fork"], [3, 2, 3, 4])[0]
        if action == "read":
            # While a subgraph waits at a breakpoint, LangGraph shows the last question that it has had answered.
            now = place | {"omit": ["interrupts"]} if "interrupt_" in canon(graph) else place
            yield {"call": "get_state"} | rng.choice([now, past])
            yield {"call": "get_history"} | place
        elif action == "fork" and not inside:
            yield from self.fork(index)
        elif action != "continue" and (self.is_awaited(inside) or not checkpoints[-1].next):
            is_fork = action == "fork" and self.is_awaited(inside)
            yield draw_edit(rng, graph, checkpoints[index if is_fork else -1].next) | (past if is_fork else place)
            # After an edit inside it, LangGraph still shows a task's old question, whose id nothing answers to.
            yield self.continuation(knows_ids=not inside)
        else:
            yield self.continuation()

    def fork(self, index: int) -> Iterator[Obj]:
        past = self.player.checkpoints({})[index]
        # From an edit's checkpoint, a Go graph keeps the tasks that have finished, where LangGraph runs them again.
        if past.metadata["source"] in ("input", "loop") and self.rng.random() < 0.4:
            yield self.run(input=None, checkpoint=index)
            return
        yield draw_edit(self.rng, self.top, past.next) | {"checkpoint": index}
        if self.player.edited:
            yield self.run(input=None, from_edit=True)

    def calls(self) -> Iterator[Obj]:
        yield self.run(input={"log": ["in"]})
        for _ in range(self.rng.randint(3, 6)):
            yield from self.action()
        yield {"call": "get_history"}


def draw_case(seed: int) -> Obj:
    """A case without expectations."""
    rng = random.Random(seed)
    alone = rng.random() < 0.5
    graph = draw_graph(rng, alone=alone)
    case: Obj = {"name": f"nested-{seed:03}", "about": "Drawn at random.", "graph": graph, "script": []}
    player = Player(case)
    for call in Script(rng, player, graph, alone=alone).calls():
        player.play(call)
        case["script"].append(call)
    return case
