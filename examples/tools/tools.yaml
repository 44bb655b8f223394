# stepmesh toolsvc --config examples/tools/tools.yaml
timeout: 1m

mcpServers:
  everything:
    command: npx
    args: [-y, "@modelcontextprotocol/server-everything"]
    include: [echo, get-sum, trigger-long-running-operation]
    tools:
      trigger-long-running-operation: {name: slow_job, pool: slow, concurrency: 2}

http:
  service_health:
    description: Says whether the local `stepmesh dev` is ready.
    url: http://${DEV_HTTP:-127.0.0.1:7422}/healthz
    timeout: 5s
