package main

import (
	"bytes"
	"os"
	"testing"
)

func TestSchemasAreThoseOfTheModule(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, _ := os.ReadFile("../../internal/manifest/schema/" + name); !bytes.Equal(got, want) {
			t.Errorf("%s is out of date; run go generate ./internal/manifest/schema", name)
		}
	}
}
