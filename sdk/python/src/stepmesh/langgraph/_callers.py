"""What a caller in this process lends to its run's tasks: callbacks, and values that cannot be encoded."""

from dataclasses import dataclass, field
from typing import Any

from langchain_core.callbacks import CallbackManagerForChainRun


@dataclass
class Caller:
    manager: CallbackManagerForChainRun | None = None
    context: Any = None
    configurable: dict[str, Any] = field(default_factory=dict)


# By the `caller` in a run's config, while the call lasts.
callers: dict[str, Caller] = {}
