package publish

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/bits"
	"strings"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// batchBytes bounds how long one push holds a worker up.
const batchBytes = 128 << 10

// table holds the entries of one kind as JSON, which is far smaller than as Go values.
type table struct {
	kind  nginx.Kind
	texts map[string]string
	// dirty holds the names that NGINX has otherwise, or may have, with the text that it last confirmed.
	dirty map[string]string
	// footprint is about what the entries take in the shared dict.
	footprint value.Size
}

type tables struct {
	settings, backends, certificates, values, parts, hosts *table
	// named holds the values of each host that has any, and users counts the hosts of each value.
	named map[string][]*model.Value
	users map[string]int
	// parted holds the hosts that are stored in parts, and lastID the last number that a part or a policy has got.
	parted map[string]*partedHost
	lastID int
}

func newTables() tables {
	newTable := func(kind nginx.Kind) *table {
		return &table{kind: kind, texts: map[string]string{}, dirty: map[string]string{}}
	}
	return tables{
		settings: newTable(nginx.Settings), backends: newTable(nginx.Backends), certificates: newTable(nginx.Certificates),
		values: newTable(nginx.Values), parts: newTable(nginx.Parts), hosts: newTable(nginx.Hosts),
		named: map[string][]*model.Value{}, users: map[string]int{}, parted: map[string]*partedHost{},
	}
}

func (t *tables) all() []*table {
	return []*table{t.settings, t.backends, t.certificates, t.values, t.parts, t.hosts}
}

// absorb takes a delta's backends, certificates and hosts.
func (t *tables) absorb(delta *model.Delta) {
	for name, backend := range delta.Backends {
		set(t.backends, name, backend)
	}
	for name, certificate := range delta.Certificates {
		set(t.certificates, name, certificate)
	}
	for name, host := range delta.Hosts {
		t.setHost(name, host)
		t.useValues(name, cmp.Or(host, &model.Host{}).Values)
	}
}

func (t *tables) useValues(host string, values []*model.Value) {
	for _, v := range values {
		t.users[v.Name]++
		if t.users[v.Name] == 1 {
			t.values.set(v.Name, v.Entry())
		}
	}
	for _, v := range t.named[host] {
		t.users[v.Name]--
		if t.users[v.Name] == 0 {
			delete(t.users, v.Name)
			t.values.set(v.Name, "")
		}
	}
	t.named[host] = values
	if len(values) == 0 {
		delete(t.named, host)
	}
}

// stillNames reports whether an entry that NGINX has in an older form, or has yet to delete, names another.
func (t *table) stillNames(name string) bool {
	quoted, _ := json.Marshal(name)
	for _, confirmed := range t.dirty {
		if strings.Contains(confirmed, string(quoted)) {
			return true
		}
	}
	return false
}

// largest names the entry that takes most of the shared dict.
func (t *tables) largest() (entry string) {
	most := 0
	for _, table := range []*table{t.backends, t.certificates, t.hosts} {
		for name, text := range table.texts {
			size := len(text)
			if table == t.hosts {
				for _, v := range t.named[name] {
					size += len(v.JSON) / t.users[v.Name]
				}
				for _, part := range cmp.Or(t.parted[name], &partedHost{}).parts {
					size += len(t.parts.texts[part])
				}
			}
			if size > most {
				most, entry = size, strings.TrimSuffix(string(table.kind), "s")+" "+name
			}
		}
	}
	return entry
}

const settingsName = "settings"

func (t *tables) setSettings(settings model.Settings) {
	entry := struct {
		Name string `json:"name"`
		model.Settings
	}{settingsName, settings}
	set(t.settings, entry.Name, &entry)
}

// set replaces an entry, or deletes it if that is nil.
func set[T any](t *table, name string, entry *T) {
	var text strings.Builder // Marshal's bytes would leave a hole of the same size beside each text
	if entry != nil {
		_ = json.NewEncoder(&text).Encode(entry) // the model is plain data
	}
	t.set(name, strings.TrimSuffix(text.String(), "\n"))
}

func (t *table) set(name, text string) {
	old := t.texts[name]
	if text == old {
		return
	}
	t.footprint += slabSize(name, text) - slabSize(name, old)
	if _, already := t.dirty[name]; !already {
		t.dirty[name] = old
	}
	t.texts[name] = text
	if text == "" {
		delete(t.texts, name)
	}
}

// slabSize rounds as NGINX's allocator does: to a power of two, and above half a page to whole pages.
func slabSize(name, text string) value.Size {
	const overhead, page = 96, 4096
	size := uint(overhead + len(name) + len(text))
	switch {
	case text == "":
		return 0
	case size > page/2:
		return value.Size((size + page - 1) / page * page)
	}
	return 1 << bits.Len(size-1)
}

const puts, deletes = false, true

// push sends the dirty entries that are ready: either those that exist, or the deletions.
func (t *table) push(ctx context.Context, n *nginx.NGINX, deleting bool, ready func(name string) bool, sent func(name string)) error {
	var names []string
	var body []byte
	flush := func() error {
		if len(names) == 0 {
			return nil
		}
		if err := n.Patch(ctx, t.kind, body); err != nil {
			return fmt.Errorf("push %s: %w", t.kind, err)
		}
		for _, name := range names {
			delete(t.dirty, name)
			if sent != nil {
				sent(name)
			}
		}
		names, body = nil, nil
		return nil
	}
	many := len(t.dirty) > 100
	for name := range t.dirty {
		text := t.texts[name]
		if (text == "") != deleting || !ready(name) {
			continue
		}
		if deleting {
			quoted, _ := json.Marshal(name)
			text = `{"name":` + string(quoted) + `,"deleted":true}`
		}
		names, body = append(names, name), append(append(body, text...), '\n')
		if len(body) > batchBytes {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	err := flush()
	if many && len(t.dirty) == 0 { // walking a map costs what it once held
		t.dirty = map[string]string{}
	}
	return err
}

func (t *tables) footprint() (total value.Size) {
	for _, table := range t.all() {
		total += table.footprint
	}
	return total
}

// WriteSnapshot writes what fills an NGINX that no Publisher drives, from a compiler's first delta.
func WriteSnapshot(to io.Writer, compiled *model.Delta) error {
	t := newTables()
	t.absorb(compiled)
	t.setSettings(compiled.Global.Settings)
	return t.writeSnapshot(to)
}

// writeSnapshot writes every entry, as lua/genkan/store/init.lua reads them.
func (t *tables) writeSnapshot(to io.Writer) error {
	return t.write(to, func(table *table) map[string]string { return table.texts })
}

// writeConfirmed is writeSnapshot for the entries as NGINX last confirmed them.
func (t *tables) writeConfirmed(to io.Writer) error {
	return t.write(to, func(table *table) map[string]string {
		texts := maps.Clone(table.texts)
		maps.Copy(texts, table.dirty)
		return texts
	})
}

func (t *tables) write(to io.Writer, textsOf func(*table) map[string]string) error {
	out := bufio.NewWriterSize(to, 64<<10)
	for _, table := range t.all() {
		fmt.Fprintln(out, table.kind)
		for _, text := range textsOf(table) {
			if text != "" {
				fmt.Fprintln(out, text)
			}
		}
	}
	return out.Flush()
}
