package cli

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/genkan-ingress/genkan/internal/replay"
)

// gzip FILE WHOLE CUT writes the file twice, as two gzip files that were joined. CUT lacks the end of that.
func gzipTwice(ts *testscript.TestScript, _ bool, args []string) {
	var once bytes.Buffer
	w := gzip.NewWriter(&once)
	_, err := w.Write([]byte(ts.ReadFile(args[0])))
	ts.Check(errors.Join(err, w.Close()))
	whole := bytes.Repeat(once.Bytes(), 2)
	ts.Check(errors.Join(os.WriteFile(ts.MkAbs(args[1]), whole, 0o600), os.WriteFile(ts.MkAbs(args[2]), whole[:len(whole)-20], 0o600)))
}

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	report := &replay.Report{Requests: 1200, BadLines: 4, Changed: 1}
	var file, terminal strings.Builder
	for _, m := range []*meter{newMeter(&file), {out: &terminal}} {
		m.size = 200
		m.read.Store(50)
		m.show(report)
		m.erase()
	}
	if want := eraseLine + "Replaying: 25%, 1,204 lines, 1 change" + eraseLine; terminal.String() != want || file.Len() > 0 {
		t.Errorf("a terminal got %q, want %q; a file got %q, want nothing", &terminal, want, &file)
	}
}
