// Wordcount is a worker for a map-reduce: a Send for each text file that the input names, and one
// node that ranks the words of all. The worker reads the files, so paths start from its folder,
// and whoever can run the graph can count any file that the worker can read.
//
//	stepmesh run wordcount '{"files":["README.md","LICENSE"]}'
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
)

const topWords = 10

type State struct {
	Files  []string       `json:"files"`
	Counts map[string]int `json:"counts" reducer:"add_counts"`
	Report
}

type Report struct {
	Words int         `json:"words"`
	Top   []WordCount `json:"top"`
}

type WordCount struct {
	Word  string `json:"word"`
	Count int    `json:"count"`
}

func addCounts(total, more map[string]int) (map[string]int, error) {
	for word, count := range more {
		total[word] += count
	}
	return total, nil
}

// split forgets the counts of the thread's earlier runs, and starts a task for each file.
func split(_ context.Context, s *State) (graph.Update, error) {
	if len(s.Files) == 0 {
		return nil, errors.New(`name some text files, as in {"files":["README.md"]}`)
	}
	var tasks graph.Next
	for _, path := range s.Files {
		tasks = append(tasks, graph.Send("count", path))
	}
	return graph.Command(graph.Update{graph.Overwrite(&s.Counts, nil)}, tasks), nil
}

var wordPattern = regexp.MustCompile(`[\pL\pM\pN]+(?:'[\pL\pM]+)*`)

func count(_ context.Context, path string) (graph.Update, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for _, word := range wordPattern.FindAllString(strings.ReplaceAll(strings.ToLower(text), "’", "'"), -1) {
		counts[word]++
	}
	return graph.Update{graph.Set(&graph.Fields[State]().Counts, counts)}, nil
}

func readText(path string) (string, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(raw))
	if err != nil || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", fmt.Errorf("%s is not UTF-8 text, or UTF-16 with a byte-order mark", path)
	}
	return norm.NFC.String(text), nil
}

func rank(_ context.Context, s *State) (graph.Update, error) {
	words := 0
	ranked := []WordCount{}
	for word, count := range s.Counts {
		words += count
		ranked = append(ranked, WordCount{word, count})
	}
	slices.SortFunc(ranked, func(a, b WordCount) int {
		return cmp.Or(b.Count-a.Count, strings.Compare(a.Word, b.Word))
	})
	return graph.Update{graph.Set(&s.Words, words), graph.Set(&s.Top, ranked[:min(topWords, len(ranked))])}, nil
}

func build() *graph.Graph {
	b := graph.New[State]("wordcount")
	graph.Reducer(b, "add_counts", addCounts)
	b.Input("files")
	b.Output(graph.Keys[Report]()...)
	b.Node("split", split, graph.Destinations("count"))
	graph.SendNode(b, "count", count)
	b.Node("rank", rank)
	b.Edge(graph.Start, "split")
	b.Edge("count", "rank", graph.End)
	return b.MustCompile()
}

func main() { nodeworker.Main(build()) }
