package httpapi

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/stepmesh/stepmesh/internal/base/paging"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type assistant struct {
	AssistantID string    `json:"assistant_id"`
	GraphID     string    `json:"graph_id"`
	Name        string    `json:"name"`
	Description *string   `json:"description" jsonschema:"nullable"`
	Config      dict      `json:"config"`
	Context     dict      `json:"context"`
	Metadata    dict      `json:"metadata"`
	Version     uint32    `json:"version"`
	CreatedAt   time.Time `json:"created_at"`
	UpdatedAt   time.Time `json:"updated_at"`
}

func assistantOf(a *pb.Assistant) assistant {
	return assistant{
		AssistantID: a.GetId(),
		GraphID:     a.GetGraph(),
		Name:        a.GetName(),
		Description: orNull(a.GetDescription()),
		Config:      a.GetConfig(),
		Context:     a.GetContext(),
		Metadata:    a.GetMetadata(),
		Version:     a.GetVersion(),
		CreatedAt:   a.GetCreatedAt().AsTime(),
		UpdatedAt:   a.GetUpdatedAt().AsTime(),
	}
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// defaultAssistant is not stored until it is changed. Until then it has no NewestVersion.
func defaultAssistant(g *pb.Graph, label *pb.GraphLabel) *pb.Assistant {
	a := &pb.Assistant{
		Id:          agentserver.DefaultID(g.GetName()),
		Graph:       g.GetName(),
		Name:        cmp.Or(label.GetName(), g.GetName()),
		Description: label.GetDescription(),
		Metadata:    []byte(`{"created_by":"system"}`),
		Version:     1,
	}
	if versions := g.GetVersions(); len(versions) > 0 {
		a.CreatedAt = versions[0].GetRegisteredAt()
		a.UpdatedAt = versions[0].GetRegisteredAt()
	}
	return a
}

func (c *call) defaultAssistants() (all []*pb.Assistant, err error) {
	listed, err := c.Coordinator.ListGraphs(c.ctx, &pb.ListGraphsRequest{Namespace: c.namespace})
	for _, g := range listed.GetGraphs() {
		all = append(all, defaultAssistant(g, c.project.Settings().GetLabels()[g.GetName()]))
	}
	return all, err
}

// findAssistant takes an assistant's id, or a graph's name.
func (c *call) findAssistant(name string) (*pb.Assistant, error) {
	ids := []string{agentserver.DefaultID(name)}
	if len(name) <= registry.MaxAssistantID {
		ids = []string{name, ids[0]}
	}
	for _, id := range ids {
		stored, err := c.Coordinator.GetAssistant(c.ctx, &pb.GetAssistantRequest{Namespace: c.namespace, Id: id})
		if !fault.Is(err, fault.NotFound) {
			return stored.GetAssistant(), err
		}
	}
	defaults, err := c.defaultAssistants()
	var graphs []string
	for _, a := range defaults {
		if slices.Contains(ids, a.GetId()) {
			return a, nil
		}
		graphs = append(graphs, a.GetGraph())
	}
	if err != nil {
		return nil, err
	}
	if c.guarded {
		return nil, noAssistant(name)
	}
	known := cmp.Or(strings.Join(graphs, ", "), "none")
	return nil, fault.New(fault.NotFound,
		"there is no assistant or graph %.300q; start a worker that serves the graph. Known graphs: %.1000s",
		name, known)
}

// noAssistant is all that an end user learns, whether the assistant is missing or hidden.
func noAssistant(name string) error {
	return fault.New(fault.NotFound, "there is no assistant or graph %.300q", name)
}

// visibleAssistant is findAssistant for one that the user may see.
func (c *call) visibleAssistant(name string) (*pb.Assistant, error) {
	found, err := c.findAssistant(name)
	if err == nil && !c.visibleAssistants.Matches(found.GetMetadata()) {
		return nil, noAssistant(name)
	}
	return found, err
}

func (c *call) pathAssistant() (*pb.Assistant, error) {
	return c.visibleAssistant(c.r.PathValue("assistant_id"))
}

func (c *call) getAssistant(*none) (assistant, error) {
	found, err := c.pathAssistant()
	return assistantOf(found), err
}

type assistantChange struct {
	GraphID     string `json:"graph_id"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Config      dict   `json:"config"`
	Context     dict   `json:"context"`
	Metadata    dict   `json:"metadata"`
}

func (a assistantChange) message(id string) (*pb.Assistant, error) {
	message := &pb.Assistant{
		Id:          id,
		Graph:       a.GraphID,
		Name:        a.Name,
		Description: a.Description,
		Config:      a.Config,
		Context:     a.Context,
		Metadata:    a.Metadata,
	}
	return message, decode("config", a.Config, &agentserver.Config{})
}

type assistantCreation struct {
	assistantChange
	AssistantID string `json:"assistant_id" jsonschema:"format=uuid"`
	IfExists    string `json:"if_exists" jsonschema:"enum=raise,enum=do_nothing"`
}

func (c *call) createAssistant(body *assistantCreation) (assistant, error) {
	body.Name = cmp.Or(body.Name, "Untitled")
	given, err := body.message(body.AssistantID)
	err = cmp.Or(err, oneOf("if_exists", body.IfExists, "raise", "do_nothing"))
	switch {
	case err != nil:
		return assistant{}, err
	case body.GraphID == "":
		return assistant{}, invalid("graph_id is required")
	case uuid.Validate(given.GetId()) != nil:
		return assistant{}, invalid("assistant_id must be a UUID")
	}
	if err := c.mirror(given, nil); err != nil {
		return assistant{}, err
	}
	found, err := c.findAssistant(given.GetId())
	if err == nil {
		err = fault.New(fault.AlreadyExists, "assistant %q exists already", given.GetId())
	} else if fault.Is(err, fault.NotFound) {
		var created *pb.CreateAssistantResponse
		created, err = c.Coordinator.CreateAssistant(c.ctx, &pb.CreateAssistantRequest{
			Namespace: c.namespace,
			Assistant: given,
		})
		found = created.GetAssistant()
	}
	if fault.Is(err, fault.AlreadyExists) && body.IfExists == "do_nothing" {
		existing, unread := c.existingAssistant(given.GetId())
		if !fault.Is(unread, fault.NotFound) { // or else the id is another user's
			found = existing
			err = unread
		}
	}
	return assistantOf(found), err
}

// existingAssistant finds the assistant that a creation has run into. Returning it is a read.
func (c *call) existingAssistant(id string) (*pb.Assistant, error) {
	if c.guarded {
		if err := c.authorize(assistantRead(id)); err != nil {
			return nil, err
		}
	}
	return c.visibleAssistant(id)
}

// updateAssistant first stores a default assistant, so that it has a version 1 to go back to.
func (c *call) updateAssistant(change *pb.Assistant) (assistant, error) {
	found, err := c.pathAssistant()
	if err == nil && found.GetNewestVersion() == 0 {
		_, err = c.Coordinator.CreateAssistant(c.ctx, &pb.CreateAssistantRequest{
			Namespace: c.namespace,
			Assistant: found,
		})
	}
	if err != nil && !fault.Is(err, fault.AlreadyExists) {
		return assistant{}, err
	}
	change.Id = found.GetId()
	if err := c.mirror(change, found); err != nil {
		return assistant{}, err
	}
	updated, err := c.Coordinator.UpdateAssistant(c.ctx, &pb.UpdateAssistantRequest{
		Namespace: c.namespace,
		Assistant: change,
		Filter:    c.visibleAssistants.Text(),
	})
	return assistantOf(updated.GetAssistant()), err
}

func (c *call) patchAssistant(body *assistantChange) (assistant, error) {
	change, err := body.message("")
	if err != nil {
		return assistant{}, err
	}
	return c.updateAssistant(change)
}

type versionChoice struct {
	Version uint32 `json:"version"`
}

// readQuery takes the version from the URL, unless the body has one.
func (v *versionChoice) readQuery(c *call) (err error) {
	if v.Version == 0 {
		v.Version, err = c.queryNumber("version")
	}
	return err
}

func (c *call) setLatest(body *versionChoice) (assistant, error) {
	if body.Version == 0 {
		return assistant{}, invalid("version is required, and counts from 1")
	}
	return c.updateAssistant(&pb.Assistant{Version: body.Version})
}

func (c *call) deleteAssistant(*none) (none, error) {
	threadsToo, err := c.queryFlag("delete_threads")
	if err != nil {
		return none{}, err
	}
	found, err := c.pathAssistant()
	if err == nil && found.GetNewestVersion() == 0 {
		err = invalid("graph %q keeps its default assistant for as long as it is registered", found.GetGraph())
	}
	if err == nil && threadsToo { // first, so that a request which fails can be repeated
		err = c.deleteThreadsOf(found)
	}
	if err == nil && found.GetId() != agentserver.DefaultID(found.GetGraph()) {
		err = c.deleteCronsOf(found)
	}
	if err == nil {
		_, err = c.Coordinator.DeleteAssistant(c.ctx, &pb.DeleteAssistantRequest{
			Namespace: c.namespace,
			Id:        found.GetId(),
			Filter:    c.visibleAssistants.Text(),
		})
	}
	return none{}, err
}

func (c *call) storedAssistants(versionsOf string) iter.Seq2[*pb.Assistant, error] {
	return paging.All(func(token string) ([]*pb.Assistant, string, error) {
		page, err := c.Coordinator.ListAssistants(c.ctx, &pb.ListAssistantsRequest{
			Namespace:  c.namespace,
			VersionsOf: versionsOf,
			Limit:      maxLimit,
			PageToken:  token,
		})
		return page.GetAssistants(), page.GetNextPageToken(), err
	})
}

type assistantFilter struct {
	GraphID  string  `json:"graph_id"`
	Name     string  `json:"name"`
	Metadata pattern `json:"metadata"`
}

func (f assistantFilter) apply(all iter.Seq2[*pb.Assistant, error]) iter.Seq2[assistant, error] {
	return convert(all, func(a *pb.Assistant) (assistant, bool, error) {
		named := strings.Contains(strings.ToLower(a.GetName()), strings.ToLower(f.Name))
		ofGraph := f.GraphID == "" || f.GraphID == a.GetGraph()
		return assistantOf(a), named && ofGraph && f.Metadata.in(a.GetMetadata()), nil
	})
}

// allAssistants lists the stored ones, and then the defaults that none of them replaces.
func (c *call) allAssistants(yield func(*pb.Assistant, error) bool) {
	stored := map[string]bool{}
	for a, err := range c.storedAssistants("") {
		stored[a.GetId()] = true
		if !yield(a, err) {
			return
		}
	}
	where(listed(c.defaultAssistants()), func(a *pb.Assistant) bool { return !stored[a.GetId()] })(yield)
}

func (c *call) listVisibleAssistants() iter.Seq2[*pb.Assistant, error] {
	return where(c.allAssistants, c.maySeeAssistant)
}

func (c *call) maySeeAssistant(a *pb.Assistant) bool {
	return c.visibleAssistants.Matches(a.GetMetadata())
}

type assistantSearch struct {
	assistantFilter
	pageRequest
	sortRequest
	Select []string `json:"select"`
}

var assistantOrders = map[string]func(a, b assistant) int{
	"assistant_id": func(a, b assistant) int { return cmp.Compare(a.AssistantID, b.AssistantID) },
	"graph_id":     func(a, b assistant) int { return cmp.Compare(a.GraphID, b.GraphID) },
	"name":         func(a, b assistant) int { return cmp.Compare(a.Name, b.Name) },
	"created_at":   func(a, b assistant) int { return a.CreatedAt.Compare(b.CreatedAt) },
	"updated_at":   func(a, b assistant) int { return a.UpdatedAt.Compare(b.UpdatedAt) },
}

func (c *call) searchAssistants(body *assistantSearch) (selection[assistant], error) {
	all := sorted(body.sortRequest, assistantOrders, body.apply(c.listVisibleAssistants()))
	page, err := take(c, body.pageRequest, all)
	return selection[assistant]{page, body.Select}, err
}

func (c *call) countAssistants(body *assistantFilter) (int, error) {
	return count(body.apply(c.listVisibleAssistants()))
}

type versionSearch struct {
	pageRequest
	Metadata pattern `json:"metadata"`
}

func (c *call) assistantVersions(body *versionSearch) ([]assistant, error) {
	found, err := c.pathAssistant()
	versions := listed([]*pb.Assistant{found}, err)
	if found.GetNewestVersion() > 0 {
		// An earlier version may have been another user's.
		versions = where(c.storedAssistants(found.GetId()), c.maySeeAssistant)
	}
	page, err := take(c, body.pageRequest, assistantFilter{Metadata: body.Metadata}.apply(versions))
	for i := range page {
		page[i].CreatedAt = page[i].UpdatedAt
	}
	return page, err
}
