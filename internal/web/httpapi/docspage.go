package httpapi

import (
	"html/template"
	"net/http"
)

var docsPage = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Stepmesh HTTP API</title>
<h1>Stepmesh HTTP API</h1>
<p><a href="openapi.json">openapi.json</a> describes each route's request and reply.</p>
<table>
<tr><th align="left">Route<th align="left">What it does<th align="left">Query parameters
{{range .}}<tr><td><code>{{.Pattern}}</code><td>{{.Summary}}<td><code>{{.Query}}</code>
{{end}}</table>
</html>
`))

func (c *call) docs(*none) (webPage, error) {
	type row struct{ Pattern, Summary, Query string }
	var rows []row
	for _, route := range routes() {
		rows = append(rows, row{route.pattern, route.summary, route.query})
	}
	c.w.Header().Set("Content-Security-Policy", "default-src 'none'")
	c.begin(http.StatusOK, "text/html; charset=utf-8")
	return webPage{}, docsPage.Execute(c.w, rows)
}
