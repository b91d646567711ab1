package cli

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/genkan-ingress/genkan/internal/replay"
)

// meter keeps one line of a terminal up to date with a replay's progress. It writes nothing to a file or a pipe.
type meter struct {
	out io.Writer
	// size is that of all logs, unless one is piped.
	size  int64
	piped bool
	read  atomic.Int64
	shown time.Time
}

const eraseLine = "\r\x1b[K"

func isTerminal(stream any) bool {
	file, is := stream.(*os.File)
	return is && term.IsTerminal(int(file.Fd()))
}

func newMeter(out io.Writer) *meter {
	if !isTerminal(out) {
		out = io.Discard
	}
	return &meter{out: out}
}

func (m *meter) show(report *replay.Report) {
	if time.Since(m.shown) < 200*time.Millisecond {
		return
	}
	m.shown = time.Now()
	share := ""
	if !m.piped && m.size > 0 {
		share = fmt.Sprintf("%d%%, ", min(100, 100*m.read.Load()/m.size))
	}
	fmt.Fprintf(m.out, "%sReplaying: %s%s, %s", eraseLine, share, replay.Count(report.Requests+report.OtherLines+report.BadLines, "line"), replay.Count(report.Changed, "change"))
}

func (m *meter) erase() {
	if !m.shown.IsZero() {
		fmt.Fprint(m.out, eraseLine)
	}
}

// metered counts the bytes that are read of a file.
type metered struct {
	io.ReadCloser
	meter *meter
}

func (m metered) Read(buffer []byte) (int, error) {
	count, err := m.ReadCloser.Read(buffer)
	m.meter.read.Add(int64(count))
	return count, err
}
