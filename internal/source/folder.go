// Package source fills a store, from a cluster or from a folder of manifests, and keeps it current.
package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/filewatch"
	"github.com/genkan-ingress/genkan/internal/manifest"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Source is where a store's objects come from.
type Source interface {
	// Start returns once the store holds every object, and follows changes until ctx ends.
	Start(ctx context.Context) error
	// Load brings the content of Secrets and ConfigMaps into the store, and Release drops it again.
	Load(keys []store.Key)
	Release(keys []store.Key)
}

// Folder is a folder of manifests, with the folders below it.
type Folder struct {
	dir      string
	store    *store.Store
	selector labels.Selector
	files    map[string]*file
	stored   map[store.Key]store.Object
	// duplicates holds the warnings already logged about objects that are defined twice.
	duplicates map[string]bool
	// faults is what the last scan has rejected.
	faults atomic.Pointer[[]diagnostic.Diagnostic]
}

// file holds the last good objects of a file, and the digest of what was last read from it.
type file struct {
	digest  [sha256.Size]byte
	objects []store.Object
	checked manifest.Checked
	// faults says why what was last read is not served.
	faults []diagnostic.Diagnostic
}

// NewFolder returns a source for a folder. selector is that of --watch-namespace-selector.
func NewFolder(dir string, objects *store.Store, selector labels.Selector) *Folder {
	return &Folder{dir: dir, store: objects, selector: selector, files: map[string]*file{}}
}

// Load implements Source. Files are always loaded whole.
func (f *Folder) Load([]store.Key) {}

// Release implements Source.
func (f *Folder) Release([]store.Key) {}

// Faults says which files, or objects in them, are not served as they now are, and why. It is safe for concurrent use.
func (f *Folder) Faults() []diagnostic.Diagnostic { return ptr.Deref(f.faults.Load(), nil) }

// Start implements Source.
func (f *Folder) Start(ctx context.Context) error {
	if info, err := os.Stat(f.dir); err != nil || !info.IsDir() {
		return fmt.Errorf("--manifests: %s is not a folder", f.dir)
	}
	return filewatch.Watch(ctx, f.scan)
}

// ListManifests returns the YAML and JSON files under a folder, in order, and the folders that it looked in.
// Hidden names are left out: editors' drafts, and the inner workings of a mounted ConfigMap.
func ListManifests(root string) (files, dirs []string, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(root, name)
		hidden := err == nil && name != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case err != nil:
			return err
		case entry.IsDir() && hidden:
			return fs.SkipDir
		case entry.IsDir():
			dirs = append(dirs, path)
		case !hidden && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, path)
		}
		return nil
	})
	return files, dirs, err
}

// maxReadings keeps a folder that never rests from holding back every change.
const maxReadings = 3

// readAll starts over if files have come or gone meanwhile. Otherwise a later
// edit could be served without an earlier deletion, or without a new file that it needs.
func (f *Folder) readAll() (paths, dirs []string, err error) {
	var read []string
	for range maxReadings {
		if paths, dirs, err = ListManifests(f.dir); err != nil || slices.Equal(paths, read) {
			break
		}
		for _, path := range paths {
			f.read(path)
		}
		read = paths
	}
	return paths, dirs, err
}

func (f *Folder) scan() (dirs []string) {
	paths, dirs, err := f.readAll()
	if err != nil {
		slog.Error("cannot list the manifests; the last good ones keep serving", "err", err)
		f.faults.Store(&[]diagnostic.Diagnostic{fileFault(f.dir, 0, "cannot be listed: "+err.Error()+". The last good manifests keep serving.")})
		return dirs
	}
	listed := sets.New(paths...)
	maps.DeleteFunc(f.files, func(path string, _ *file) bool { return !listed.Has(path) })
	current, duplicates := map[store.Key]store.Object{}, map[string]bool{}
	var changed []store.Object
	var faults []diagnostic.Diagnostic
	for _, path := range paths {
		for _, object := range f.files[path].objects {
			meta := object.Meta()
			if first := current[meta.Key]; first != nil {
				fault := fileFault(path, meta.Origin.Line, fmt.Sprintf("%s is already defined at %s:%d, and that one counts.", meta.Key, first.Meta().Origin.File, first.Meta().Origin.Line))
				fault.Severity, fault.Reason = diagnostic.Warning, diagnostic.Conflict
				message := fault.String()
				duplicates[message], faults = true, append(faults, fault)
				if !f.duplicates[message] {
					slog.Warn(message)
				}
			} else if Selects(f.selector, object) {
				current[meta.Key] = object
				if f.stored[meta.Key] != object {
					changed = append(changed, object)
				}
			}
		}
		faults = append(faults, f.files[path].faults...)
	}
	f.faults.Store(&faults)
	maps.DeleteFunc(f.stored, func(key store.Key, _ store.Object) bool { return current[key] != nil })
	f.store.Apply(changed, slices.Collect(maps.Keys(f.stored)))
	f.stored, f.duplicates = current, duplicates
	return dirs
}

// Selects reports whether an object belongs in the store, which holds only the namespaces that the selector matches.
func Selects(selector labels.Selector, object store.Object) bool {
	namespace, isNamespace := object.(*store.Namespace)
	return !isNamespace || selector.Matches(labels.Set(namespace.Labels))
}

// read takes a file's objects, or keeps its last good ones.
func (f *Folder) read(path string) {
	known := f.files[path]
	if known == nil {
		known = &file{}
		f.files[path] = known
	}
	// Most files have not changed, and reading each into memory would be most of a scan's allocations.
	if digest, _ := digestOf(path, io.Discard); digest == known.digest {
		return
	}
	var buffer bytes.Buffer
	digest, err := digestOf(path, &buffer)
	if err != nil && isGone(path) {
		return // it may have been renamed, which only the next listing shows
	}
	known.digest, known.faults = digest, nil
	content := buffer.Bytes()
	outcome := " Its last good content keeps serving."
	if len(known.objects) == 0 {
		outcome = " Nothing in the file is served."
	}
	parsed := manifest.Reread(path, bytes.NewReader(content), "default", known.checked)
	if len(parsed.Faults) == 0 && len(parsed.Objects) > 0 { // a save may empty the file first
		known.checked = parsed.Checked
	}
	switch {
	case err != nil:
		known.reject(outcome, fileFault(path, 0, "cannot be read: "+err.Error()+"."))
	case len(bytes.TrimSpace(content)) == 0 && len(known.objects) > 0:
		known.reject(outcome, fileFault(path, 1, "is empty, as a file is while it is being saved; to drop its objects, delete it."))
	case slices.ContainsFunc(parsed.Faults, func(fault diagnostic.Diagnostic) bool { return !fault.Object.Kind.IsGatewayAPI() }):
		known.reject(outcome, parsed.Faults...)
	case len(parsed.Faults) > 0:
		known.reject(" The file's Gateway API objects stay as they last were.", parsed.Faults...)
		known.objects = withLastGatewayAPI(parsed.Objects, known.objects)
	default:
		known.objects = parsed.Objects
	}
}

// isGone is false for a link whose target is missing.
func isGone(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func fileFault(path string, line int, message string) diagnostic.Diagnostic {
	return diagnostic.Diagnostic{Severity: diagnostic.Error, Reason: diagnostic.BadValue, Message: message, File: path, Line: line}
}

func (f *file) reject(outcome string, faults ...diagnostic.Diagnostic) {
	for _, fault := range faults {
		fault.Message += outcome
		f.faults = append(f.faults, fault)
		klog.Error(fault.String()) // slog would escape its quotes
	}
}

// withLastGatewayAPI is for a file whose only faults are in objects of Gateway API. Those may be another controller's,
// and must not hold its Ingresses back. The sound ones wait too, or a broken route's requests could fall to them.
func withLastGatewayAPI(sound, last []store.Object) []store.Object {
	isGatewayAPI := func(object store.Object) bool { return object.Meta().Kind.IsGatewayAPI() }
	objects := slices.DeleteFunc(sound, isGatewayAPI)
	if !slices.ContainsFunc(last, isGatewayAPI) {
		return objects
	}
	// What was good has broken, so the file may be half saved, and nothing that it had is dropped.
	replaced := sets.New[store.Key]()
	for _, object := range objects {
		replaced.Insert(object.Meta().Key)
	}
	return append(objects, slices.DeleteFunc(slices.Clone(last), func(object store.Object) bool { return replaced.Has(object.Meta().Key) })...)
}

// digestOf copies a file, and returns the digest of its content and of any error.
func digestOf(path string, to io.Writer) ([sha256.Size]byte, error) {
	hash := sha256.New()
	err := copyBounded(io.MultiWriter(hash, to), path)
	fmt.Fprint(hash, err)
	return [sha256.Size]byte(hash.Sum(nil)), err
}

func copyBounded(to io.Writer, path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.CopyBuffer(to, io.LimitReader(file, 2*manifest.MaxSize+4), make([]byte, 4096)) // in UTF-16 it is twice as long
	return err
}
