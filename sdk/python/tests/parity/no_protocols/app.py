"""A graph for a project that turns some routes off."""

from langgraph.graph import START, MessagesState, StateGraph

noop = StateGraph(MessagesState).add_node("noop", lambda state: {}).add_edge(START, "noop").compile()
