package source

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/manifest"
	"github.com/genkan-ingress/genkan/internal/store"
)

// clockStep is the longest time within which a file system may give two edits the same times.
var clockStep = 2 * time.Second

// file holds the last good objects of a file, and the stamp and digest of what was last read from it.
type file struct {
	stamp   stamp
	digest  [sha256.Size]byte
	objects []store.Object
	checked manifest.Checked
	// faults says why what was last read is not served.
	faults []diagnostic.Diagnostic
	// served is what the index has of it.
	served []store.Object
	gone   bool
}

// stamp changes with every edit: a program can set a file's mtime back, but not its ctime. The zero stamp says nothing.
type stamp struct {
	device, inode      uint64
	size, mtime, ctime int64
}

// stampOf follows links. It has no stamp for a file so new that a further edit could leave its times as they are.
func stampOf(path string) stamp {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || time.Since(time.Unix(stat.Ctim.Unix())) < clockStep {
		return stamp{}
	}
	return stamp{uint64(stat.Dev), stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()} //nolint:unconvert // Dev is narrower on macOS
}

// read notes a file's changes, if it has any.
func (f *Folder) read(path string) {
	known := f.files[path]
	if known == nil {
		known = &file{gone: true}
	}
	f.statted++
	current := stampOf(path)
	if current != (stamp{}) && current == known.stamp && !known.gone {
		return
	}
	f.opened++
	content, err := readBounded(path)
	if err != nil {
		if _, err := os.Lstat(path); isGone(err) { // a link whose target is missing is still there
			f.forget(path)
			return
		}
		current = stamp{} // the next try may work
	}
	digest := digestOf(content, err)
	if digest != known.digest || known.gone {
		f.markChanged(path)
	}
	if digest != known.digest {
		known.parse(path, content, err)
	}
	known.stamp, known.digest, known.gone = current, digest, false
	f.files[path] = known
}

// parse takes a file's objects, or keeps its last good ones. err is that of reading it.
func (f *file) parse(path string, content []byte, err error) {
	f.faults = nil
	outcome := " Its last good content keeps serving."
	if len(f.objects) == 0 {
		outcome = " Nothing in the file is served."
	}
	parsed := manifest.Reread(path, bytes.NewReader(content), "default", f.checked)
	if len(parsed.Faults) == 0 && len(parsed.Objects) > 0 { // a save may empty the file first
		f.checked = parsed.Checked
	}
	switch {
	case err != nil:
		f.reject(outcome, fileFault(path, 0, "cannot be read: "+err.Error()+"."))
	case len(bytes.TrimSpace(content)) == 0 && len(f.objects) > 0:
		f.reject(outcome, fileFault(path, 1, "is empty, as a file is while it is being saved; to drop its objects, delete it."))
	case slices.ContainsFunc(parsed.Faults, func(fault diagnostic.Diagnostic) bool { return !fault.Object.Kind.IsGatewayAPI() }):
		f.reject(outcome, parsed.Faults...)
	case len(parsed.Faults) > 0:
		f.reject(" The file's Gateway API objects stay as they last were.", parsed.Faults...)
		f.objects = withLastGatewayAPI(parsed.Objects, f.objects)
	default:
		f.objects = parsed.Objects
	}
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

func digestOf(content []byte, err error) [sha256.Size]byte {
	hash := sha256.New()
	hash.Write(content)
	fmt.Fprint(hash, err)
	return [sha256.Size]byte(hash.Sum(nil))
}

func readBounded(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 2*manifest.MaxSize+4)) // in UTF-16 it is twice as long
}
