"""Runs the report on a mesh. Start `stepmesh dev`, and then `python main.py`."""

import uuid

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command
from report import graph

from stepmesh.langgraph import deploy

app = deploy(graph)
config: RunnableConfig = {"configurable": {"thread_id": str(uuid.uuid4())}}
for update in app.stream({"topic": "tides"}, config):
    print(update)
print(app.invoke(Command(resume=True), config)["outcome"])
