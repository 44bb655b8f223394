package main

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestCountsWordsAcrossFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"plain.txt":   "The café isn't far.\n",
		"windows.txt": "\ufeffthe cafe\u0301\r\nisn’t\r\n",
		"utf16.txt":   "\xff\xfeT\x00H\x00E\x00",
		"empty.txt":   "",
		"latin1.txt":  "caf\xe9",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	mesh := stepmeshtest.Start(t, build())
	countFiles := func(files ...string) (client.Result[Report], error) {
		return client.Invoke[Report](t.Context(), mesh.Client, client.Request{
			Graph:  "wordcount",
			Thread: "one",
			Input:  map[string]any{"files": files},
		})
	}

	want := Report{8, []WordCount{{"the", 3}, {"café", 2}, {"isn't", 2}, {"far", 1}}}
	for range 2 {
		result, err := countFiles("plain.txt", "windows.txt", "utf16.txt", "empty.txt")
		if err != nil || !reflect.DeepEqual(result.Output, want) {
			t.Errorf("got %+v and %v, want %+v", result.Output, err, want)
		}
	}
	for _, bad := range []string{"missing.txt", "latin1.txt"} {
		if _, err := countFiles("plain.txt", bad); err == nil || !strings.Contains(err.Error(), bad) {
			t.Errorf("%s gave %v, want an error that names it", bad, err)
		}
	}
}
