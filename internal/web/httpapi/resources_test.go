package httpapi

import (
	"fmt"
	"io"
	"net/url"
	"strconv"
	"sync"
	"testing"

	"github.com/stepmesh/stepmesh/coordinator"
)

func TestAssistants(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	made := a.ok("POST /assistants",
		`{"graph_id":"chat","name":"Terse Tom","context":{"a":1,"b":1},"metadata":{"team":"x"}}`)
	id := made.Get("assistant_id").Str
	path := "/assistants/" + id
	again := fmt.Sprintf(`{"graph_id":"nested","assistant_id":%q`, id)
	a.expect(409, "POST /assistants", again+"}")
	a.has(a.ok("POST /assistants", again+`,"if_exists":"do_nothing"}`), "@this", made.Raw)
	a.has(a.ok("POST /runs/wait", saying("x", fmt.Sprintf(`"assistant_id":%q,"context":{"b":2}`, id))),
		"seen", `{"a":1,"b":2}`)

	var racers sync.WaitGroup
	for i := range 8 {
		racers.Go(func() { a.ok("PATCH "+path, fmt.Sprintf(`{"metadata":{"k%d":1}}`, i)) })
	}
	racers.Wait()
	a.has(a.ok("GET "+path, ""), "[version,name,metadata.@keys.#]", `[9,"Terse Tom",9]`)
	a.has(a.ok("POST "+path+"/versions", `{"limit":2,"offset":1}`), "#.version", "[8,7]")
	a.has(a.ok("POST "+path+"/latest", `{"version":1}`), "metadata", `{"team":"x"}`)
	a.expect(404, "POST "+path+"/latest", `{"version":10}`)
	a.has(a.ok("PATCH "+path, `{"description":"d"}`), "[version,metadata]", `[10,{"team":"x"}]`)

	a.has(a.ok("POST /assistants/search", `{"name":"TOM","select":["name"]}`), "@this", `[{"name":"Terse Tom"}]`)
	a.has(a.ok("POST /store/namespaces", ""), "namespaces", "[]")
	a.with(namespaceHeader, "other").expect(404, "GET "+path, "")
	a.expect(204, "DELETE "+path, "")
	a.has(a.ok("POST /assistants", again+"}"), "version", "1")
	a.has(a.ok("POST "+path+"/versions", ""), "#", "1")

	a.expect(422, "DELETE /assistants/chat", "")
	a.has(a.ok("PATCH /assistants/chat", `{"context":{"c":3}}`), "[version,metadata.created_by]", `[2,"system"]`)
	a.has(a.ok("POST /runs/wait", saying("x")), "seen", `{"c":3}`)
	a.has(a.ok("POST /assistants/count", `{"graph_id":"chat"}`), "@this", "1")
	a.has(a.ok("GET /assistants/chat/schemas", ""),
		"[input_schema.properties.messages.type,context_schema]", `["array",null]`)
	a.has(a.ok("GET /assistants/nested/graph?xray=1", ""), "nodes.2.id", `"two\nlines:reply"`)
}

func TestFindingThreads(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	for i := range 5 {
		a.ok("POST /threads",
			fmt.Sprintf(`{"thread_id":"%d","metadata":{"odd":%t,"user":{"n":%d,"tags":["a","b"]}}}`, i, i%2 == 1, i))
	}
	a.ok("POST /threads/1/runs/wait", saying("ask"))
	a.ok("POST /threads/0/runs/wait", saying("hello"))
	for filter, want := range map[string]string{
		`{}`:                        `["4","3","2","1","0"]`,
		`{"metadata":{"odd":true}}`: `["3","1"]`,
		`{"metadata":{"user":{"n":2,"tags":["b"]}}}`:                `["2"]`,
		`{"status":"interrupted"}`:                                  `["1"]`,
		`{"ids":["0","none","3","0"]}`:                              `["3","0"]`,
		`{"ids":["0","1"],"status":"idle"}`:                         `["0"]`,
		`{"values":{"messages":[{"type":"ai","content":"hello"}]}}`: `["0"]`,
		`{"sort_by":"updated_at"}`:                                  `["0","1","4","3","2"]`,
		`{"sort_order":"asc","metadata":{"odd":false}}`:             `["0","2","4"]`,
	} {
		found := a.ok("POST /threads/search", filter)
		a.has(found, "#.thread_id", want)
		a.has(a.ok("POST /threads/count", filter), "@this", found.Get("#").Raw)
	}
	for page, want := range map[string]string{`{"limit":2,"offset":2}`: "4", `{"limit":2,"offset":3}`: ""} {
		if next := a.send("POST /threads/search", page).header.Get("X-Pagination-Next"); next != want {
			t.Errorf("after %s comes %q, want %q", page, next, want)
		}
	}

	copied := a.ok("POST /threads/1/copy", "")
	a.has(copied, "[status,interrupts.*.0.value]", `["interrupted","sure?"]`)
	resumed := a.ok("POST /threads/"+copied.Get("thread_id").Str+"/runs/wait",
		`{"assistant_id":"chat","input":{},"command":{"resume":false,"goto":[]}}`)
	a.has(resumed, "messages.1.content", `"told false"`)
	a.has(a.ok("GET /threads/1", ""), "status", `"interrupted"`)

	odd := "/threads/" + url.PathEscape("a/b ?é\n")
	response := a.send("POST "+odd+"/runs/wait", saying("x", `"if_not_exists":"create"`))
	a.has(a.ok("GET "+response.header.Get("Location"), ""), "messages.#", "2")
	a.has(a.ok("GET "+response.header.Get("Content-Location"), ""), "thread_id", `"a/b ?é\n"`)
}

func TestWhatAPatternFinds(t *testing.T) {
	t.Parallel()
	const object = `{"n":1.0,"big":12345678901234567890,"s":"\u00e9","z":null,"o":{"l":[1,{"a":[true],"b":2},"x"]}}`
	for text, want := range map[string]bool{
		`null`:                             true,
		`{}`:                               true,
		`{"n":1,"s":"é","z":null}`:         true,
		`{"big":12345678901234567890}`:     true,
		`{"o":{"l":["x",{"a":[]},1e0,1]}}`: true,
		`{"big":12345678901234567891}`:     false,
		`{"n":"1.0"}`:                      false,
		`{"none":null}`:                    false,
		`{"z":{}}`:                         false,
		`{"o":[]}`:                         false,
		`{"o":null}`:                       false,
		`{"o":{"l":"x"}}`:                  false,
		`{"o":{"l":[{"a":[true],"b":3}]}}`: false,
	} {
		var p pattern
		must(t, decode("filter", []byte(text), &p))
		if p.in([]byte(object)) != want {
			t.Errorf("finding %s should give %t", text, want)
		}
	}
}

func TestStatesAndHistory(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	thread := a.thread()
	a.has(a.ok("GET "+thread+"/state", ""),
		"[values,next,tasks,interrupts,checkpoint,metadata]", "[{},[],[],[],null,{}]")
	a.ok("POST "+thread+"/runs/wait", saying("ask", `"assistant_id":"nested","metadata":{"turn":1}`))
	task := a.ok("GET "+thread+"/state?subgraphs=1", "").Get("tasks.0")
	a.has(task, "state.[next,values.messages.0.type]", `[["reply"],"human"]`)
	a.has(a.ok("POST "+thread+"/history", `{"checkpoint":`+task.Get("checkpoint").Raw+`}`),
		"#.next", `[["reply"],["__start__"]]`)

	a.ok("POST "+thread+"/runs/wait", `{"assistant_id":"nested","command":{"resume":0,"update":[["seen",1]]}}`)
	history := a.ok("POST "+thread+"/history", "")
	head := history.Get("0.checkpoint")
	for _, before := range []string{head.Get("checkpoint_id").Raw, head.Raw, `{"configurable":` + head.Raw + `}`} {
		a.has(a.ok("POST "+thread+"/history", `{"before":`+before+`}`), "#.metadata.step", "[0,-1]")
	}
	a.has(a.ok("POST "+thread+"/history", `{"metadata":{"turn":1,"source":"input"},"limit":1}`),
		"#.metadata.step", "[-1]")
	fork := saying("anew", `"assistant_id":"nested","checkpoint":`+history.Get("2.checkpoint").Raw)
	a.has(a.ok("POST "+thread+"/runs/wait", fork), "messages.#.content", `["anew","anew"]`)
	a.has(a.ok("POST "+thread+"/state/checkpoint", `{"checkpoint":`+head.Raw+`}`),
		"values.messages.#.content", `["ask","told 0"]`)

	a.ok("POST /threads", `{"thread_id":"fresh","metadata":{"graph_id":"chat"}}`)
	saved := a.ok("POST /threads/fresh/state",
		`{"values":{"seen":{"role":"user","n":12345678901234567890}},"as_node":"reply"}`)
	a.has(a.ok("GET /threads/fresh/state/"+saved.Get("checkpoint.checkpoint_id").Str, ""),
		"values.seen", `{"role":"user","n":12345678901234567890}`)
}

func TestTheStore(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{})
	for i, namespace := range []string{`["a"]`, `["a","x","z"]`, `["a","x","y","z"]`, `["b","x"]`} {
		a.expect(204, "PUT /store/items",
			fmt.Sprintf(`{"namespace":%s,"key":"k","value":{"n":%d,"$t":"set","v":[]}}`, namespace, i))
	}
	a.has(a.ok("GET /store/items?namespace=b.x&key=k", ""), "value", `{"n":3,"$t":"set","v":[]}`)
	a.has(a.ok("GET /store/items?namespace=b&key=k", ""), "@this", "null")
	for i := range 4 {
		a.expect(204, "PUT /store/items", fmt.Sprintf(`{"namespace":["c"],"key":"%d","value":{"n":%[1]d},"ttl":5}`, i))
	}
	a.has(a.ok("POST /store/items/search", `{"namespace_prefix":["c"],"filter":{"n":{"$gt":0}},"offset":1,"limit":1}`),
		"items.#.key", `["2"]`)
	a.expect(204, "PUT /store/items",
		`{"namespace":["c"],"key":"tagged","value":{"one":{"$t":"x"},"list":[{"$t":"x"}]}}`)
	a.has(a.ok("POST /store/items/search", `{"filter":{"one":{"$eq":{"$t":"x"}},"list":[{"$t":"x"}]}}`),
		"items.#.key", `["tagged"]`)
	offer := raw(`{"offer":{"$t":"object","$c":"shop:Offer","price":3,"cost":1,"$hide":["cost"]}}`)
	must(t, a.mesh.Store().Put(t.Context(), []string{"c"}, "offer", offer, 0))
	filters := map[string]string{`{"price":3}`: `["offer"]`, `{"cost":1}`: `[]`, `{"cost":{"$ne":1}}`: `["offer"]`}
	for filter, want := range filters {
		a.has(a.ok("POST /store/items/search", `{"filter":{"offer":`+filter+`}}`), "items.#.key", want)
	}
	for query, want := range map[string]string{
		`{"max_depth":1}`: `[["a"],["b"],["c"]]`, `{"suffix":["z"],"max_depth":2}`: `[["a","x"]]`,
		`{"prefix":["*","x"],"offset":2}`: `[["b","x"]]`, `{"prefix":["a","x"],"max_depth":1}`: `[["a"]]`,
	} {
		a.has(a.ok("POST /store/namespaces", query), "namespaces", want)
	}
}

func BenchmarkTenThousandThreads(b *testing.B) {
	a := start(b, coordinator.Config{}, graphs()...)
	var makers sync.WaitGroup
	for maker := range 20 {
		makers.Go(func() {
			for i := range 500 {
				a.ok("POST /threads", `{"metadata":{"n":`+strconv.Itoa(500*maker+i)+`}}`)
			}
		})
	}
	makers.Wait()
	long := a.thread()
	for range 334 {
		a.ok("POST "+long+"/runs/wait",
			saying("x", `"input":{"messages":[{"role":"remove","id":"__remove_all__"},"x"]}`))
	}
	for _, c := range [][3]string{
		{"first", "POST /threads/search", `{}`},
		{"last", "POST /threads/search", `{"offset":9990}`},
		{"one", "POST /threads/search", `{"metadata":{"n":7}}`},
		{"sorted", "POST /threads/search", `{"sort_by":"updated_at"}`},
		{"count", "POST /threads/count", `{}`},
		{"history10", "POST " + long + "/history", `{}`},
		{"history1000", "POST " + long + "/history", `{"limit":1000}`},
	} {
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				response := a.send(c[1], c[2])
				if _, err := io.Copy(io.Discard, response.body); err != nil || response.status != 200 {
					b.Fatal(response.status, err)
				}
			}
		})
	}
}
