package httpapi

import (
	"cmp"
	"maps"
	"net/http"

	"github.com/google/uuid"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/access/metafilter"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A permit asks the project whether its user may make a request. Every route has one, which runs
// before its handler unless the caller is an operator. It leaves the project's filters on the call,
// where findThread, findAssistant and every write pick them up.

// operation is one question to the project.
type operation struct {
	resource, action string
	value            fields
	// changed, if set, is given the value if the project's handler has changed it.
	changed func(value dict) error
}

// authorize asks about several operations at once, and narrows the call's filters by the answers.
func (c *call) authorize(operations ...operation) error {
	request := &pb.Authorize{User: c.user, Request: c.credentials}
	c.credentials = nil
	for _, op := range operations {
		request.Operations = append(request.Operations, &pb.Authorize_Operation{
			Resource: op.resource,
			Action:   op.action,
			Value:    encode(op.value),
		})
	}
	answer, err := c.project.Authorize(c.ctx, request)
	if err != nil {
		return err
	}
	c.user = cmp.Or(c.user, answer.GetUser())
	for i, op := range operations {
		if err := c.apply(op, answer.GetDecisions()[i]); err != nil {
			return fault.New(fault.Internal, "the project's handler for %s.%s gave an answer that cannot be used: %v",
				op.resource, op.action, err)
		}
	}
	return nil
}

func (c *call) apply(op operation, decision *pb.Decision) error {
	filter, err := metafilter.Parse(decision.GetFilter())
	if err != nil {
		return err
	}
	switch op.resource {
	case "threads":
		c.visibleThreads = c.visibleThreads.And(filter)
	case "assistants":
		c.visibleAssistants = c.visibleAssistants.And(filter)
	case "crons":
		c.visibleCrons = c.visibleCrons.And(filter)
	}
	if op.changed == nil || len(decision.GetValue()) == 0 {
		return nil
	}
	value, err := jsontext.Clean(decision.GetValue())
	if err != nil {
		return err
	}
	return op.changed(jsontext.MendSurrogates(value))
}

// takeKey replaces a part of the request with what a handler has left under a key.
func takeKey[T any](key string, part *T) func(dict) error {
	return func(value dict) error {
		var left T
		err := decode(key, value.Get(key), &left)
		*part = left
		return err
	}
}

// showsNoData is the permit of routes that tell nothing of any user.
func showsNoData(*call, *none) error { return nil }

// knowsUser is the permit of routes whose handlers ask the project about each thing that they reach.
func knowsUser[Request any](c *call, _ *Request) error { return c.authenticate() }

// isForOperators is the permit of routes that concern all users.
func isForOperators[Request any](c *call, _ *Request) error {
	if err := c.authenticate(); err != nil {
		return err
	}
	return &refusal{http.StatusForbidden, "this needs an operator's token, in the header " + access.OperatorHeader}
}

// authorizeIfGuarded is authorize for such a handler.
func (c *call) authorizeIfGuarded(operations ...operation) error {
	if !c.guarded {
		return nil
	}
	return c.authorize(operations...)
}

func startsRun(c *call, body *runCreation) (err error) {
	c.plan, err = c.planRun(body)
	return err
}

func (c *call) threadOperation(action string, more fields) operation {
	value := fields{"thread_id": c.threadID()}
	maps.Copy(value, more)
	if c.runID() != "" {
		value["run_id"] = c.runID()
	}
	return operation{resource: "threads", action: action, value: value}
}

// authorizeThread is authorize for a request that reads from its thread, which must be visible.
func (c *call) authorizeThread(operations ...operation) (err error) {
	err = c.authorize(operations...)
	if err == nil && c.visibleThreads != nil {
		c.checked, err = c.findThread(c.threadID())
	}
	return err
}

// checkAgain follows a read from the thread. Between the first check and the read, the thread may have
// been given away, or deleted and made again by someone else.
func (c *call) checkAgain() error {
	if c.checked == nil {
		return nil
	}
	now, err := c.findThread(c.checked.GetId())
	if err == nil && !now.GetCreatedAt().AsTime().Equal(c.checked.GetCreatedAt().AsTime()) {
		return fault.NoThread(now.GetId())
	}
	return err
}

func readsThread[Request any](c *call, _ *Request) error {
	return c.authorizeThread(c.threadOperation("read", nil))
}

// followsThread is readsThread for a thread that need not exist yet.
func followsThread[Request any](c *call, _ *Request) error {
	if err := c.authorize(c.threadOperation("read", nil)); err != nil {
		return err
	}
	// An error is left to the stream, which reads the thread again.
	found, _ := c.Coordinator.GetThread(c.ctx, &pb.GetThreadRequest{Namespace: c.namespace, ThreadId: c.threadID()})
	if t := found.GetThread(); t != nil && !c.visibleThreads.Matches(t.GetMetadata()) {
		return fault.NoThread(t.GetId())
	}
	return nil
}

// commandsThread comes before authorizeRun, since a command looks at the thread first.
func commandsThread(c *call, _ *command) error { return c.authorize(c.threadOperation("read", nil)) }

func listsRuns(c *call, _ *none) error {
	return c.authorizeThread(c.threadOperation("read", nil), c.threadOperation("search", fields{"metadata": fields{}}))
}

// joinsRun also asks about cancelling, if the client wants that done when it goes.
func joinsRun(c *call, _ *none) error {
	operations := []operation{c.threadOperation("read", nil)}
	if cancels, _ := c.queryFlag("cancel_on_disconnect"); cancels { // the handler refuses a bad flag
		operations = append(operations, c.threadOperation("update", fields{
			"action":   "interrupt",
			"metadata": fields{},
		}))
	}
	return c.authorizeThread(operations...)
}

func (c *call) cancelOperation() operation {
	action := cmp.Or(c.query("action"), "interrupt")
	return c.threadOperation("update", fields{"action": action, "metadata": fields{}})
}

func cancelsRun(c *call, _ *none) error { return c.authorize(c.cancelOperation()) }

// cancelsRuns asks about no thread in particular if the request names none. Its handler then asks about each.
func cancelsRuns(c *call, body *runSelection) error {
	op := c.cancelOperation()
	op.value["thread_id"] = orNull(body.ThreadID)
	op.value["metadata"] = fields{"run_ids": body.RunIDs, "status": orNull(body.Status)}
	return c.authorize(op)
}

func createsThread(c *call, body *threadCreation) error {
	value := fields{"thread_id": body.ThreadID, "metadata": body.Metadata, "if_exists": cmp.Or(body.IfExists, "raise")}
	return c.authorize(operation{"threads", "create", value, takeKey("metadata", &body.Metadata)})
}

func patchesThread(c *call, body *threadChange) error {
	update := c.threadOperation("update", fields{"metadata": body.Metadata})
	update.changed = takeKey("metadata", &body.Metadata)
	return c.authorize(update)
}

func editsState(c *call, _ *stateUpdate) error {
	return c.authorize(c.threadOperation("update", fields{"metadata": fields{}}))
}

func deletesFromThread(c *call, _ *none) error { return c.authorize(c.threadOperation("delete", nil)) }

// copiesThread leaves the filter for reading on the call. The one for creating says nothing of the original.
func copiesThread(c *call, body *threadCopy) error {
	value := fields{"thread_id": body.id, "metadata": fields{}, "if_exists": "raise"}
	if err := c.authorize(operation{"threads", "create", value, takeKey("metadata", &body.metadata)}); err != nil {
		return err
	}
	c.visibleThreads = nil
	return c.authorize(c.threadOperation("read", nil))
}

func (c *call) authorizeThreadSearch(f *threadFilter, page pageRequest) error {
	value := fields{
		"metadata": f.Metadata.text,
		"values":   f.Values.text,
		"status":   orNull(f.Status),
		"limit":    page.Limit,
		"offset":   page.Offset,
	}
	return c.authorize(operation{"threads", "search", value, takeKey("metadata", &f.Metadata)})
}

func searchesThreads(c *call, body *threadSearch) error {
	return c.authorizeThreadSearch(&body.threadFilter, body.withDefaults())
}

func countsThreads(c *call, body *threadFilter) error {
	return c.authorizeThreadSearch(body, pageRequest{})
}

// assistantOperation names a graph's own assistant by its id, whichever way the request does.
func (c *call) assistantOperation(action string, value fields) operation {
	id := c.r.PathValue("assistant_id")
	if uuid.Validate(id) != nil {
		id = agentserver.DefaultID(id)
	}
	value["assistant_id"] = id
	return operation{resource: "assistants", action: action, value: value}
}

// assistantRead asks about an assistant that the request's path does not name.
func assistantRead(id string) operation {
	return operation{resource: "assistants", action: "read", value: fields{"assistant_id": id, "metadata": fields{}}}
}

func readsAssistant[Request any](c *call, _ *Request) error {
	return c.authorize(c.assistantOperation("read", fields{"metadata": fields{}}))
}

func (a *assistantChange) fields() fields {
	return fields{
		"graph_id": orNull(a.GraphID),
		"name":     orNull(a.Name),
		"config":   a.Config,
		"context":  a.Context,
		"metadata": a.Metadata,
	}
}

// authorizeChange takes what a handler writes, and leaves out what the request left out.
func (c *call) authorizeChange(op operation, change *assistantChange) error {
	op.changed = func(value dict) error {
		parts := map[string]*dict{"metadata": &change.Metadata, "config": &change.Config, "context": &change.Context}
		for key, part := range parts {
			if *part == nil && dict(value.Get(key)).Empty() {
				continue
			}
			if err := takeKey(key, part)(value); err != nil {
				return err
			}
		}
		return nil
	}
	return c.authorize(op)
}

func createsAssistant(c *call, body *assistantCreation) error {
	value := body.fields()
	value["assistant_id"] = body.AssistantID
	value["if_exists"] = cmp.Or(body.IfExists, "raise")
	create := operation{resource: "assistants", action: "create", value: value}
	return c.authorizeChange(create, &body.assistantChange)
}

func patchesAssistant(c *call, body *assistantChange) error {
	return c.authorizeChange(c.assistantOperation("update", body.fields()), body)
}

func choosesVersion(c *call, body *versionChoice) error {
	return c.authorize(c.assistantOperation("update", fields{"version": body.Version, "metadata": fields{}}))
}

func deletesAssistant(c *call, _ *none) error {
	return c.authorize(c.assistantOperation("delete", fields{}))
}

func (c *call) authorizeAssistantSearch(f *assistantFilter, page pageRequest) error {
	value := fields{
		"graph_id": orNull(f.GraphID),
		"metadata": f.Metadata.text,
		"limit":    page.Limit,
		"offset":   page.Offset,
	}
	return c.authorize(operation{"assistants", "search", value, takeKey("metadata", &f.Metadata)})
}

func searchesAssistants(c *call, body *assistantSearch) error {
	return c.authorizeAssistantSearch(&body.assistantFilter, body.withDefaults())
}

func countsAssistants(c *call, body *assistantFilter) error {
	return c.authorizeAssistantSearch(body, pageRequest{})
}

// authorizeRun asks whether the user may start a run, and takes the handler's changes to its request.
// Anyone may run a graph's own assistant.
func (c *call) authorizeRun(body *runCreation, a *pb.Assistant, threadID, runID string) error {
	strategy := cmp.Or(body.MultitaskStrategy, "enqueue")
	kwargs := fields{
		"input":            body.Input,
		"command":          body.Command,
		"config":           body.Config,
		"context":          body.Context,
		"stream_mode":      body.StreamMode,
		"subgraphs":        body.StreamSubgraphs,
		"temporary":        threadID == "",
		"interrupt_before": body.InterruptBefore,
		"interrupt_after":  body.InterruptAfter,
		"webhook":          orNull(body.Webhook),
	}
	create := operation{"threads", "create_run", fields{
		"thread_id":                  orNull(threadID),
		"assistant_id":               a.GetId(),
		"run_id":                     runID,
		"status":                     "pending",
		"metadata":                   body.Metadata,
		"multitask_strategy":         strategy,
		"prevent_insert_if_inflight": strategy == "reject",
		"if_not_exists":              cmp.Or(body.IfNotExists, "reject"),
		"after_seconds":              body.AfterSeconds,
		"kwargs":                     kwargs,
	}, body.takeChanges}
	operations := []operation{create}
	if c.threadID() != "" {
		operations = append(operations, c.threadOperation("read", nil))
	}
	if a.GetId() != agentserver.DefaultID(a.GetGraph()) {
		operations = append(operations, assistantRead(a.GetId()))
	}
	if err := c.authorize(operations...); err != nil {
		return err
	}
	if !c.visibleAssistants.Matches(a.GetMetadata()) {
		return noAssistant(body.AssistantID)
	}
	return nil
}

func (b *runCreation) takeChanges(value dict) error {
	kwargs := dict(value.Get("kwargs"))
	command := b.Command
	badMetadata := takeKey("metadata", &b.Metadata)(value)
	badInput := takeKey("input", &b.Input)(kwargs)
	badCommand := takeKey("command", &b.Command)(kwargs)
	badConfig := takeKey("config", &b.Config)(kwargs)
	badContext := takeKey("context", &b.Context)(kwargs)
	if command != nil && b.Command != nil {
		b.Command.answers = command.answers
	}
	return cmp.Or(badMetadata, badInput, badCommand, badConfig, badContext)
}

// authorizeStore lets the project's handler move a request to another path.
func (c *call) authorizeStore(action string, value fields, path *[]string) error {
	value["namespace"] = *path
	return c.authorize(operation{"store", action, value, takeKey("namespace", path)})
}

func putsItem(c *call, body *itemWrite) error {
	value := fields{"key": body.Key, "value": body.Value, "index": body.Index, "ttl": nil}
	if body.TTL.count > 0 {
		value["ttl"] = body.TTL.count
	}
	return c.authorizeStore("put", value, &body.Namespace)
}

func getsItem(c *call, query *itemQuery) error {
	return c.authorizeStore("get", fields{"key": query.Key}, &query.Namespace)
}

func deletesItem(c *call, body *itemKey) error {
	return c.authorizeStore("delete", fields{"key": body.Key}, &body.Namespace)
}

func searchesItems(c *call, body *itemSearch) error {
	body.NamespacePrefix = append([]string{}, body.NamespacePrefix...)
	value := fields{
		"filter": raw(body.Filter),
		"query":  orNull(body.Query),
		"limit":  body.limit(),
		"offset": body.Offset,
	}
	return c.authorizeStore("search", value, &body.NamespacePrefix)
}

func listsNamespaces(c *call, body *namespaceSearch) error {
	limit := cmp.Or(body.Limit, defaultNamespaceLimit)
	value := fields{"suffix": body.Suffix, "max_depth": nil, "limit": limit, "offset": body.Offset}
	if body.MaxDepth > 0 {
		value["max_depth"] = body.MaxDepth
	}
	return c.authorizeStore("list_namespaces", value, &body.Prefix)
}
