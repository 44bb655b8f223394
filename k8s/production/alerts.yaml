# `spec` is also a plain Prometheus rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: stepmesh
spec:
  groups:
    - name: stepmesh
      rules:
        - alert: StepmeshDown
          expr: absent(stepmesh_ready{service="coordinator"} == 1)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No coordinator is ready, so no run can start or move.
            description: "Look at the coordinators' logs: they name what they are waiting for."
        - alert: StepmeshCommitsStalled
          expr: sum by (namespace) (stepmesh_stalled_commits) > 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: Commits are waiting for the store.
            description: The store is away or full. `stepmesh doctor` says which, and what to do.
        - alert: StepmeshStoreFull
          expr: max by (namespace) (stepmesh_store_full) > 0
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: The store is full, so new runs are refused.
            description: Raise its limit, or delete or prune threads. `stepmesh doctor` gives the commands.
        - alert: StepmeshStoreFillingUp
          expr: max by (namespace) (stepmesh_store_used_ratio) >= 0.75
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The store has used {{ $value | humanizePercentage }} of its limit.
            description: Raise the limit, or set retention, before runs are refused. `stepmesh doctor` gives the commands.
        - alert: StepmeshMemoryRefusals
          expr: sum by (namespace, service) (rate(stepmesh_memory_refusals_total[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.service }} keeps refusing requests for lack of memory."
            description: Add replicas, or raise the pods' memory limit together with GOMEMLIMIT.
        - alert: StepmeshPoolHasNoWorkers
          expr: |-
            sum by (namespace, mesh_namespace, pool) (stepmesh_pool_tasks{state="waiting"}) > 0
            unless max by (namespace, mesh_namespace, pool) (stepmesh_pool_workers) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: Tasks wait for the pool {{ $labels.pool }} of {{ $labels.mesh_namespace }}, which has no workers.
            description: Look at the pool's ScaledObject and pods.
        - alert: StepmeshPoolIsStuck
          expr: |-
            sum by (namespace, mesh_namespace, pool) (stepmesh_pool_tasks{state="waiting"}) > 0
            and max by (namespace, mesh_namespace, pool) (stepmesh_pool_workers) > 0
            unless sum by (namespace, mesh_namespace, pool) (rate(stepmesh_queue_wait_seconds_count[10m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The pool {{ $labels.pool }} of {{ $labels.mesh_namespace }} has workers, and they take none of its waiting tasks.
            description: Their slots are full, or they host another graph version. Run `stepmesh workers`.
        - alert: StepmeshTasksWaitLong
          expr: histogram_quantile(0.95, sum by (namespace, mesh_namespace, pool, le) (rate(stepmesh_queue_wait_seconds_bucket[5m]))) > 60
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Tasks wait over a minute for the pool {{ $labels.pool }} of {{ $labels.mesh_namespace }}.
            description: Raise its maxReplicaCount, or its workers' slots.
        - alert: StepmeshServiceNotReady
          expr: stepmesh_ready == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.pod }} cannot reach all that it needs."
            description: Its log names what it is waiting for.
        - alert: StepmeshScrapeFails
          expr: up{job="stepmesh"} == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Prometheus cannot scrape {{ $labels.pod }}.
            description: The pod is down, the monitor token or a certificate is out of date, or a network policy is in the way.
        - alert: StepmeshCommitsSlow
          expr: histogram_quantile(0.99, sum by (namespace, le) (rate(stepmesh_commit_seconds_bucket[5m]))) > 0.5
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: One commit in a hundred takes over half a second.
            description: Look at the CPU and disk of the store, and at the size of graphs' states.
        - alert: StepmeshRunsFail
          expr: |-
            sum by (namespace, mesh_namespace) (rate(stepmesh_runs_total{status="failed"}[10m]))
            / sum by (namespace, mesh_namespace) (rate(stepmesh_runs_total[10m])) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Over a tenth of the runs of {{ $labels.mesh_namespace }} fail.
            description: Find them with `stepmesh threads`, and ask `stepmesh why THREAD`.
        - alert: StepmeshWorkersLost
          expr: sum by (namespace, mesh_namespace, pool) (rate(stepmesh_lost_tasks_total[10m])) > 0
          for: 20m
          labels: {severity: warning}
          annotations:
            summary: The pool {{ $labels.pool }} of {{ $labels.mesh_namespace }} keeps losing workers in mid-task.
            description: Look for pods that run out of memory, or whose grace period is shorter than their drain.
        - alert: StepmeshCoordinatorsLost
          expr: sum by (namespace) (rate(stepmesh_takeovers_total[10m])) > 0
          for: 20m
          labels: {severity: warning}
          annotations:
            summary: Coordinators keep losing their threads to others.
            description: Look for pods that run out of memory or CPU. On a network that stalls, raise --lease.
        - alert: StepmeshTicksFailing
          expr: sum by (namespace, mesh_namespace) (increase(stepmesh_schedule_ticks_total{outcome="failed"}[1h])) > 0
          labels: {severity: warning}
          annotations:
            summary: A schedule of {{ $labels.mesh_namespace }} could not start its run.
            description: "`stepmesh schedules` shows the error of each one's last tick."
        - alert: StepmeshWebhooksGivenUp
          expr: sum by (namespace, mesh_namespace) (increase(stepmesh_webhook_tries_total{outcome="failed"}[1h])) > 0
          labels: {severity: warning}
          annotations:
            summary: A webhook of {{ $labels.mesh_namespace }} has been given up.
            description: List them with `stepmesh webhooks --status failed`, mend the receiver, and send them again.
        - alert: StepmeshTimersLate
          expr: histogram_quantile(0.99, sum by (namespace, le) (rate(stepmesh_timer_late_seconds_bucket[10m]))) > 10
          for: 20m
          labels: {severity: warning}
          annotations:
            summary: Deadlines, delays, ticks and webhooks are acted on more than 10 seconds late.
            description: The coordinators or the store are short of CPU. Add coordinators, or spread the schedules out.
        - alert: StepmeshCallsRefused
          expr: sum by (namespace, service) (rate(stepmesh_refused_calls_total[5m])) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.service }} keeps refusing calls for their tokens."
            description: Something uses a revoked or expired token, or is guessing.
