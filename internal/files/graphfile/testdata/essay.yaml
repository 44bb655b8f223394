name: essay
channels:
  topics: {schema: {type: array, items: {type: string}}}
  notes: {reducer: append}
  drafts: {reducer: sum}
  query: {initial: {text: 完成}}
  stamp:
input: [topics]
output: [notes, drafts, stamp]
nodes:
  research:
    pool: library
    retry: {max_attempts: 2, initial_interval: 1ms}
    timeout: 30s
  draft:
    on_error: apologise
  apologise:
  sign: {tool: shout, arguments: query, result: stamp}
edges:
  - [research, draft]
  - [sign, __end__]
routes:
  - from: __start__
    expression: "state.topics.map(t, {'node': 'research', 'arg': {'topic': t}})"
    paths: [research]
  - from: draft
    expression: state.drafts >= size(state.notes)
    paths: {true: sign, false: draft}
