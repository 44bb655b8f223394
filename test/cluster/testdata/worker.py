"""The program in the Python template's image."""

import stepmesh

worker = stepmesh.Worker()


@worker.node(pool="python")
def shout(state):
    return {"text": state["text"].upper()}
