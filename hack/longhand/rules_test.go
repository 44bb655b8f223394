package main

import "testing"

func TestRules(t *testing.T) {
	allowed := map[string]bool{
		"if err := f(); err != nil {}":    true,
		"if v, ok := m[k]; ok { use(v) }": true,
		"switch v := f(); { case v: }":    true,
		"a, b = f()":                      true,
		"a[i], a[j] = a[j], a[i]":         true,
		"if err = f(); err != nil {}":     false,
		"if f(); early {}":                false,
		"if n++; n > 1 {}":                false,
		"if v := f(); early { use(v) }":   false,
		"switch f(); { case v: }":         false,
		"switch f(); v.(type) {}":         false,
		"a, b = 1, 2":                     false,
		"a, b := f(), g()":                false,
	}
	for statement, want := range allowed {
		problems, err := check("x.go", "package x\nfunc _() {\n"+statement+"\n}")
		if err != nil {
			t.Fatal(err)
		}
		if got := len(problems) == 0; got != want {
			t.Errorf("%s: allowed is %v, want %v", statement, got, want)
		}
	}
}
