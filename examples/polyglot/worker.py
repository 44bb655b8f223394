"""The Python worker of graph.yaml."""

import stepmesh

worker = stepmesh.Worker()


@worker.node(pool="python")
def score(sentence: str) -> dict[str, object]:
    return {"scores": [{"sentence": sentence, "words": len(sentence.split())}]}
