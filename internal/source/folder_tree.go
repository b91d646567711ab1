package source

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/util/sets"
)

// counts leaves out hidden names: editors' drafts, and the inner workings of a mounted ConfigMap.
func counts(entry fs.DirEntry) bool {
	name := entry.Name()
	return !strings.HasPrefix(name, ".") &&
		(entry.IsDir() || slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))))
}

// ListManifests returns the YAML and JSON files under a folder, in order.
func ListManifests(root string) (files []string, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			if counts(entry) {
				files = append(files, filepath.Join(root, name))
			}
		case name != "." && !counts(entry):
			return fs.SkipDir
		}
		return nil
	})
	return files, err
}

// comparePaths gives the order of ListManifests, in which a/z.yaml comes before a.yaml.
func comparePaths(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == filepath.Separator:
			return -1
		case b[i] == filepath.Separator:
			return 1
		default:
			return int(a[i]) - int(b[i])
		}
	}
	return len(a) - len(b)
}

func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

// visit brings what is known of a path, and of all below it, up to date.
func (f *Folder) visit(path string) error {
	if path == f.root {
		return f.list(path)
	}
	if f.dirs[filepath.Dir(path)] == nil { // its folder has gone since the event
		return nil
	}
	info, err := os.Lstat(path)
	switch {
	case err == nil && counts(fs.FileInfoToDirEntry(info)):
		return f.enter(path, info.Mode())
	case err == nil || isGone(err):
		f.forget(path)
		return nil
	}
	return f.list(filepath.Dir(path)) // which tells whether the fault is the file's or the folder's
}

// enter is visit for a manifest or a folder whose type is known.
func (f *Folder) enter(path string, mode fs.FileMode) error {
	if wasDir := f.dirs[path] != nil; wasDir != mode.IsDir() && f.dirs[filepath.Dir(path)].Has(path) {
		f.forget(path)
	}
	f.dirs[filepath.Dir(path)].Insert(path)
	if mode.IsDir() {
		return f.list(path)
	}
	f.setWatched(path, mode&fs.ModeSymlink == 0)
	f.read(path)
	return nil
}

func (f *Folder) list(dir string) error {
	if f.dirs[dir] == nil {
		f.dirs[dir] = sets.New[string]()
	}
	f.setWatched(dir, f.watcher.Add(dir) == nil) // first, so that the listing misses nothing that has no event
	entries, err := os.ReadDir(dir)
	if isGone(err) && dir != f.root {
		f.forget(dir)
		return nil
	} else if err != nil {
		return err
	}
	listed := make(sets.Set[string], len(entries))
	for _, entry := range entries {
		if !counts(entry) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		listed.Insert(path)
		if err := f.enter(path, entry.Type()); err != nil {
			return err
		}
	}
	for path := range f.dirs[dir].Difference(listed) {
		f.forget(path)
	}
	return nil
}

func (f *Folder) setWatched(path string, watched bool) {
	if watched {
		f.unwatched.Delete(path)
	} else {
		f.unwatched.Insert(path)
	}
}

// forget takes a path, and all below it, out of the tree. A file keeps its last good objects
// until the scan ends, as an editor may be about to write it anew.
func (f *Folder) forget(path string) {
	for below := range f.dirs[path] {
		f.forget(below)
	}
	delete(f.dirs, path)
	f.dirs[filepath.Dir(path)].Delete(path)
	f.unwatched.Delete(path)
	f.watcher.Remove(path)
	if known := f.files[path]; known != nil && !known.gone {
		known.gone = true
		f.markChanged(path)
	}
}
