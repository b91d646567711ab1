package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// store is where a Genkan reads its objects from.
type store interface {
	addNamespace(name string) error
	put(object client.Object) error
	create(objects []client.Object) error
	remove(object client.Object) error
}

func objectKey(object client.Object) string {
	kind := must(apiutil.GVKForObject(object, scheme.Scheme)).Kind
	return strings.Join([]string{kind, object.GetNamespace(), object.GetName()}, "_")
}

// Manifest is the object as JSON, with its kind filled in.
func Manifest(object client.Object) []byte {
	object.GetObjectKind().SetGroupVersionKind(must(apiutil.GVKForObject(object, scheme.Scheme)))
	return must(json.MarshalIndent(object, "", "  "))
}

// folder keeps each object in a file of its own.
type folder struct {
	dir, staging string

	mu      sync.Mutex
	created map[string]metav1.Time
	clock   time.Time
}

func (*folder) addNamespace(string) error { return nil }

func (f *folder) put(object client.Object) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	name := objectKey(object) + ".json"
	if _, ok := f.created[name]; !ok {
		f.clock = f.clock.Add(time.Second)
		f.created[name] = metav1.NewTime(f.clock)
	}
	if object.GetCreationTimestamp().Time.IsZero() {
		object.SetCreationTimestamp(f.created[name])
	}
	if err := os.WriteFile(f.staging, Manifest(object), 0o644); err != nil {
		return err
	}
	return os.Rename(f.staging, filepath.Join(f.dir, name))
}

func (f *folder) create(objects []client.Object) error {
	var documents [][]byte
	for _, object := range objects {
		documents = append(documents, Manifest(object))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := os.WriteFile(f.staging, bytes.Join(documents, []byte("\n---\n")), 0o644); err != nil {
		return err
	}
	return os.Rename(f.staging, filepath.Join(f.dir, fmt.Sprint("many-", serial.Add(1), ".yaml")))
}

func (f *folder) remove(object client.Object) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	name := objectKey(object) + ".json"
	delete(f.created, name)
	return os.RemoveAll(filepath.Join(f.dir, name))
}
