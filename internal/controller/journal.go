package controller

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"maps"
	"os"
	"reflect"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// journalSlack is how far a journal may grow past twice its last compact size, in bytes.
const journalSlack = 256 << 10

// journal keeps for the next watcher in this pod what the cluster cannot tell it: the last good settings,
// NGINX's refusals, and which certificates were served. The proxy has all that too, but is not to be trusted.
//
// It is a file of JSON lines, each of which overrides the earlier ones, so a change costs only its own line.
// It holds no private key.
type journal struct {
	path string
	// file is nil if the next write must replace it.
	file       *os.File
	size, most int
	failing    bool

	state        state
	certificates map[string]*model.Certificate
	// restored is the ConfigMap that the last watcher knew, until missedChange has looked at it.
	restored *store.Data
}

type state struct {
	Memory compile.Memory
	// Setup is that of the proxy that made the refusals.
	Setup string
}

type journalLine struct {
	State *state `json:",omitempty"`
	// A nil certificate is no longer served.
	Certificates map[string]*model.Certificate `json:",omitempty"`
}

// openJournal reads what there is. A watcher that cannot remember still serves, as a new pod would.
func openJournal(path string) *journal {
	j := &journal{path: path, certificates: map[string]*model.Certificate{}}
	text, err := os.ReadFile(path)
	for lines := json.NewDecoder(bytes.NewReader(text)); err == nil; {
		var line journalLine
		if err = lines.Decode(&line); err == nil {
			j.apply(line)
		}
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrNotExist) {
		slog.Warn("cannot read all that the last watcher remembered", "file", path, "err", err)
	}
	j.restored = j.state.Memory.ConfigMap
	return j
}

func (j *journal) apply(line journalLine) {
	if line.State != nil {
		j.state = *line.State
	}
	for name, certificate := range line.Certificates {
		j.certificates[name] = certificate
		if certificate == nil {
			delete(j.certificates, name)
		}
	}
}

// setup returns that of the proxy which the last watcher served. The journal may be nil.
func (j *journal) setup() string {
	if j == nil {
		return ""
	}
	return j.state.Setup
}

// missedChange reports, once, whether the ConfigMap has changed while no watcher ran. The journal may be nil.
func (j *journal) missedChange() bool {
	if j == nil || j.restored == nil {
		return false
	}
	old, current := j.restored, j.state.Memory.ConfigMap
	j.restored = nil
	return current == nil || !maps.Equal(old.Values, current.Values)
}

func (j *journal) noteState(current state) {
	if !reflect.DeepEqual(current, j.state) {
		j.write(journalLine{State: &current})
	}
}

// noteCertificates keeps what names and describes the changed certificates.
func (j *journal) noteCertificates(certificates map[string]*model.Certificate) {
	changed := map[string]*model.Certificate{}
	for name, c := range certificates {
		if c != nil {
			c = new(c.Description())
		}
		if !reflect.DeepEqual(c, j.certificates[name]) {
			changed[name] = c
		}
	}
	if len(changed) > 0 {
		j.write(journalLine{Certificates: changed})
	}
}

// keepOnly drops the certificates that a full update lacks.
func (j *journal) keepOnly(served map[string]*model.Certificate) {
	gone := map[string]*model.Certificate{}
	for name := range j.certificates {
		if served[name] == nil {
			gone[name] = nil
		}
	}
	j.noteCertificates(gone)
}

func (j *journal) write(line journalLine) {
	j.apply(line)
	var err error
	if j.file != nil && j.size < j.most {
		err = j.append(line)
	} else {
		err = j.compact()
	}
	if err != nil {
		j.closeFile() // a half-written line would hide the later ones
		if !j.failing {
			slog.Error("cannot write the watcher's journal, so a restarted watcher would know less than this one; give its folder room", "err", err)
		}
	}
	j.failing = err != nil
}

func (j *journal) append(line journalLine) error {
	text, err := json.Marshal(line)
	if err == nil {
		j.size += len(text) + 1
		_, err = j.file.Write(append(text, '\n'))
	}
	return err
}

// compact replaces the file by one with a single line.
func (j *journal) compact() (err error) {
	j.closeFile()
	draft := j.path + ".new"
	_ = os.Remove(draft) // a killed watcher may have left one
	if j.file, err = os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return err
	}
	j.size = 0
	if err := j.append(journalLine{State: &j.state, Certificates: j.certificates}); err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	j.most = 2*j.size + journalSlack
	return os.Rename(draft, j.path)
}

func (j *journal) closeFile() {
	if j.file != nil {
		_ = j.file.Close() // each write has told its own error
		j.file = nil
	}
}
