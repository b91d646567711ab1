// Command schemas copies the schemas of Gateway API's CRDs from the Go module in go.mod into a folder.
// It leaves out the descriptions, which are nine tenths of them, and the status, which no manifest sets.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/yaml"
)

const module = "sigs.k8s.io/gateway-api"

const notice = `schemas.jsonl holds the schemas of the CRDs in config/crd/experimental of
%s %s, without their descriptions, metadata and status.
Copyright The Kubernetes Authors, under the Apache License 2.0, which is in LICENSE.

Do not edit these files. Run: go generate ./internal/manifest/schema
`

type definition struct {
	Kind string
	Spec struct {
		Names    struct{ Kind string }
		Versions []struct {
			Name   string
			Schema struct{ OpenAPIV3Schema spec.Schema }
		}
	}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: schemas FOLDER")
	}
	files, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

func generate() (map[string][]byte, error) {
	text, err := exec.Command("go", "mod", "download", "-json", module).Output()
	if err != nil {
		return nil, fmt.Errorf("cannot find %s: %w", module, err)
	}
	var found struct{ Dir, Version string }
	if err := json.Unmarshal(text, &found); err != nil {
		return nil, err
	}
	license, err := os.ReadFile(filepath.Join(found.Dir, "LICENSE"))
	if err != nil {
		return nil, err
	}
	paths, err := filepath.Glob(filepath.Join(found.Dir, "config/crd/experimental/gateway.networking.k8s.io_*.yaml"))
	if err != nil {
		return nil, err
	}
	var schemas bytes.Buffer
	for _, path := range paths {
		if err := appendSchemas(&schemas, path); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return map[string][]byte{"schemas.jsonl": schemas.Bytes(), "LICENSE": license, "NOTICE": fmt.Appendf(nil, notice, module, found.Version)}, nil
}

// appendSchemas writes a line for each version of a CRD.
func appendSchemas(to *bytes.Buffer, path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var crd definition
	if err := yaml.Unmarshal(text, &crd); err != nil || crd.Kind != "CustomResourceDefinition" {
		return err
	}
	for _, version := range crd.Spec.Versions {
		root := version.Schema.OpenAPIV3Schema
		for name := range strings.FieldsSeq("apiVersion kind metadata status") {
			delete(root.Properties, name)
		}
		dropDescriptions(&root)
		line, err := json.Marshal(root)
		if err != nil {
			return err
		}
		fmt.Fprintf(to, `{"kind":%q,"version":%q,"schema":%s}`+"\n", crd.Spec.Names.Kind, version.Name, line)
	}
	return nil
}

func dropDescriptions(schema *spec.Schema) {
	schema.Description = ""
	for name, property := range schema.Properties {
		dropDescriptions(&property)
		schema.Properties[name] = property
	}
	if schema.Items != nil {
		dropDescriptions(schema.Items.Schema)
	}
	if values := schema.AdditionalProperties; values != nil && values.Schema != nil {
		dropDescriptions(values.Schema)
	}
}
