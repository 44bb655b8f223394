"""create_deep_agent, with files, an offloaded result, a subagent and approvals."""

from deepagents import create_deep_agent
from langchain.tools import tool
from langchain_core.messages import RemoveMessage

from scenarios.agents import HI, decide
from scenarios.kit import Scripted, calls, echo, effect, scenario


@scenario(
    HI,
    decide({"type": "approve"}),
    decide({"type": "approve"}),
    lambda session: session.update({"files": {"/notes.txt": None}, "messages": [RemoveMessage("unknown")]}),
)
def deep_agent():
    @tool
    def dump() -> str:
        """Returns more than a model should be shown."""
        effect("dump")
        return "".join(f"row {n}\n" for n in range(12_000))

    @tool
    def publish(text: str) -> str:
        """Publishes a text."""
        effect(f"publish {text}")
        return "published"

    researcher = {
        "name": "researcher",
        "description": "Looks things up.",
        "system_prompt": "Research.",
        "tools": [publish],
        "interrupt_on": {"publish": True},
        "model": Scripted(
            replies=[
                calls(("read_file", {"file_path": "/notes.txt"})),
                calls(("write_file", {"file_path": "/found.txt", "content": "facts"})),
                calls(("publish", {"text": "draft"})),
                echo,
            ]
        ),
    }
    replies = [
        calls(("write_file", {"file_path": "/notes.txt", "content": "todo"}), ("dump", {})),
        calls(("task", {"description": "dig", "subagent_type": "researcher"})),
        calls(("edit_file", {"file_path": "/found.txt", "old_string": "facts", "new_string": "more facts"})),
        calls(("publish", {"text": "final"})),
        echo,
    ]
    model = Scripted(replies=replies)
    return create_deep_agent(model, [dump, publish], subagents=[researcher], interrupt_on={"publish": True})
