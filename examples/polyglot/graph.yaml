# yaml-language-server: $schema=../../docs/graph.schema.json
#
# One graph in three languages: Go splits a text into sentences, Python scores each of them, and
# TypeScript writes the report. From the root of the clone, with `stepmesh dev` running:
#
#   make polyglot                                   # installs what the workers need
#   go run ./examples/polyglot &
#   .tools/venv/bin/python -m stepmesh serve examples/polyglot/worker.py:worker &
#   node examples/polyglot/dist/worker.js &
#   stepmesh apply examples/polyglot/graph.yaml
#   stepmesh run polyglot '{"text":"Go splits. Python scores every single sentence! Who reports?"}'
#
# Set OTEL_EXPORTER_OTLP_ENDPOINT for the mesh and the workers to see a run as one trace.
name: polyglot
channels:
  text: {schema: {type: string}}
  sentences:
  scores: {reducer: append, initial: []}
  report:
input: [text]
output: [report]
nodes:
  split: {pool: go}
  score: {pool: python}
  report: {pool: typescript}
edges:
  - [__start__, split]
  - [score, report, __end__]
routes:
  - from: split
    expression: >-
      size(state.sentences) == 0 ? dyn('report') : state.sentences.map(s, {'node': 'score', 'arg': s})
    paths: [score, report]
