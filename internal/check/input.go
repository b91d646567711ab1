// Package check says what Genkan would make of manifests, or of a cluster's objects.
// It asks the compiler that serves traffic, and NGINX where that is installed.
package check

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/manifest"
	"github.com/genkan-ingress/genkan/internal/source"
	"github.com/genkan-ingress/genkan/internal/status"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Input is the objects to check.
type Input struct {
	objects map[store.Key]store.Object
	// labels holds those of the Ingresses, which the store does not keep.
	labels map[store.Key]map[string]string
	// repeats holds the later definitions of objects that files define twice.
	repeats []store.Object
	// faults holds what kept objects from being read.
	faults      []diagnostic.Diagnostic
	controllers []controller
	// closings holds what the cluster's running controller says that it has closed, by object.
	closings map[store.Key]status.Closing
	// unseen holds the kinds of which the input knows nothing, and why.
	unseen map[store.Kind]string
	// gaps says which kinds of Gateway API a cluster has not shown.
	gaps []string
	// namespace limits the report, if it is set.
	namespace string
	// fetch gets a Secret or a ConfigMap of a cluster, or nil if it is gone. It is nil for files.
	fetch func(context.Context, store.Key) (store.Object, error)
}

func newInput() *Input {
	return &Input{objects: map[store.Key]store.Object{}, labels: map[store.Key]map[string]string{}, unseen: map[store.Kind]string{}}
}

// Faults returns what kept objects from being read.
func (in *Input) Faults() []diagnostic.Diagnostic { return in.faults }

func (in *Input) fromFiles() bool { return in.fetch == nil }

func (in *Input) has(kind store.Kind) bool {
	for key := range in.objects {
		if key.Kind == kind {
			return true
		}
	}
	return false
}

// ReadFiles reads files, the manifests in folders, and for "-" standard input. Objects with no namespace get this one.
func ReadFiles(paths []string, stdin io.Reader, namespace string) (*Input, error) {
	in := newInput()
	var done []string
	for _, path := range paths {
		if path == "-" {
			piped := bufio.NewReader(stdin)
			if _, err := piped.Peek(1); err != nil { // it must not pass for a check that found no fault
				return nil, errors.New("standard input is empty; did the command before this one fail?")
			}
			in.add(manifest.Read("stdin", piped, namespace))
			continue
		}
		files, err := filesOf(path)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.DeleteFunc(files, func(name string) bool { return slices.Contains(done, name) }) {
			file, err := os.Open(name)
			if err != nil {
				return nil, err
			}
			in.add(manifest.Read(name, file, namespace))
			_ = file.Close() // it was only read
		}
		done = append(done, files...)
	}
	for _, kind := range []store.Kind{store.KindService, store.KindSecret, store.KindConfigMap, store.KindGateway} {
		if !in.has(kind) {
			in.unseen[kind] = fmt.Sprintf("The input has no %s", kind)
		}
	}
	return in, nil
}

func filesOf(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, nil // opening it will say what is wrong
	}
	files, err := source.ListManifests(path)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no .yaml, .yml or .json file", path)
	}
	return files, err
}

func (in *Input) add(file *manifest.File) {
	in.faults = append(in.faults, file.Faults...)
	for _, object := range file.Objects {
		if key := object.Meta().Key; in.objects[key] == nil {
			in.objects[key], in.labels[key] = object, file.Labels[object]
		} else {
			in.repeats = append(in.repeats, object)
		}
	}
	for _, workload := range file.Workloads {
		in.addWorkload(workload.Kind, &workload.ObjectMeta, workload.Origin, &workload.Spec.Template.Spec)
	}
}
