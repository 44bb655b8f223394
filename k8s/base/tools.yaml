# What toolsvc hosts; see docs/tools.md. The image has no Node or Python, so give MCP servers by
# `url`, or build an image that has their commands.
http:
  queue_health:
    description: Says whether the mesh's task queue is healthy.
    url: http://nats:8222/healthz
    timeout: 5s
