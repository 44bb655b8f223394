"""Ordinary LangGraph programs, each with a script of calls."""
