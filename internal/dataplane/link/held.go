package link

import (
	"reflect"

	"github.com/genkan-ingress/genkan/internal/dataplane"
)

// held is the names of the entries that the proxy has, by the field of model.Delta that they came in.
type held map[string]map[string]struct{}

// follow notes an update. To a full one it adds the deletions of what went away while no watcher was connected.
func (h held) follow(update *dataplane.Update) {
	for field, entries := range reflect.ValueOf(&update.Delta).Elem().Fields() {
		if entries.Kind() != reflect.Map {
			continue
		}
		if h[field.Name] == nil {
			h[field.Name] = map[string]struct{}{}
		}
		names := h[field.Name]
		if update.Full {
			addDeletions(entries, names)
		}
		for name, entry := range entries.Seq2() {
			if entry.IsNil() {
				delete(names, name.String())
			} else {
				names[name.String()] = struct{}{}
			}
		}
	}
	// A restarted watcher knows the last sound certificate of a broken Secret only by name, as it stores no keys.
	for name, certificate := range update.Delta.Certificates {
		if certificate != nil && certificate.Key == "" {
			delete(update.Delta.Certificates, name)
		}
	}
}

func addDeletions(entries reflect.Value, names map[string]struct{}) {
	if entries.IsNil() {
		entries.Set(reflect.MakeMap(entries.Type()))
	}
	for name := range names {
		key := reflect.ValueOf(name).Convert(entries.Type().Key())
		if !entries.MapIndex(key).IsValid() {
			entries.SetMapIndex(key, reflect.Zero(entries.Type().Elem()))
		}
	}
}
