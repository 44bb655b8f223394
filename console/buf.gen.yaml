# Run from the repository's root, by `make generate`. It makes only declarations, so none of it enters the bundle.
version: v2
clean: true
inputs:
  - directory: proto
    # The calls that internal/web/console/bridge.go passes on, and the body of a refusal.
    types:
      - stepmesh.v1.CoordinatorService.CancelRun
      - stepmesh.v1.CoordinatorService.CountThreads
      - stepmesh.v1.CoordinatorService.DeleteItem
      - stepmesh.v1.CoordinatorService.DeleteLimit
      - stepmesh.v1.CoordinatorService.DeleteSchedule
      - stepmesh.v1.CoordinatorService.Diagnose
      - stepmesh.v1.CoordinatorService.ExplainThread
      - stepmesh.v1.CoordinatorService.GetGraph
      - stepmesh.v1.CoordinatorService.GetRun
      - stepmesh.v1.CoordinatorService.GetState
      - stepmesh.v1.CoordinatorService.GetThread
      - stepmesh.v1.CoordinatorService.ListAssistants
      - stepmesh.v1.CoordinatorService.ListDeliveries
      - stepmesh.v1.CoordinatorService.ListGraphs
      - stepmesh.v1.CoordinatorService.ListHistory
      - stepmesh.v1.CoordinatorService.ListLimits
      - stepmesh.v1.CoordinatorService.ListPaths
      - stepmesh.v1.CoordinatorService.ListRuns
      - stepmesh.v1.CoordinatorService.ListSchedules
      - stepmesh.v1.CoordinatorService.ListTools
      - stepmesh.v1.CoordinatorService.ListWorkers
      - stepmesh.v1.CoordinatorService.PutLimit
      - stepmesh.v1.CoordinatorService.ResendDelivery
      - stepmesh.v1.CoordinatorService.RetireVersion
      - stepmesh.v1.CoordinatorService.SearchItems
      - stepmesh.v1.CoordinatorService.SearchThreads
      - stepmesh.v1.CoordinatorService.SendEvent
      - stepmesh.v1.CoordinatorService.SetCurrentVersion
      - stepmesh.v1.CoordinatorService.StartRun
      - stepmesh.v1.CoordinatorService.UpdateSchedule
      - stepmesh.v1.CoordinatorService.UpdateState
      - stepmesh.v1.CoordinatorService.WatchRun
      - stepmesh.v1.Error
plugins:
  - local: sdk/typescript/node_modules/.bin/protoc-gen-es
    out: console/src/gen
    opt: [target=dts, json_types=true]
