"""Runs the conformance cases on LangGraph, whose results they record."""
