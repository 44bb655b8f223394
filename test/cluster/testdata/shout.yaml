name: shout
pool: python
channels:
  text:
nodes:
  shout:
edges:
  - [__start__, shout]
  - [shout, __end__]
