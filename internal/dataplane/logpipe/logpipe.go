// Package logpipe keeps a log that nobody reads from stopping traffic. NGINX's workers wait
// in write once the pipe is full, so its oldest lines are then read out of it and dropped.
package logpipe

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// patience is how long the pipe may be full before lines are dropped. A reader that is only busy loses none.
	patience  = 500 * time.Millisecond
	lookEvery = 250 * time.Millisecond
	dropEvery = 2 * time.Millisecond
	// dropAtOnce is less than a full pipe holds, so only its own reader can empty it.
	dropAtOnce = 28 << 10
)

// Guard watches a pipe that is open for writing, until ctx ends; any other file it leaves alone.
// stalled is called, in a goroutine of its own, each time that dropping begins.
func Guard(ctx context.Context, pipe *os.File, stalled func(), dropped func(bytes int)) {
	if info, err := pipe.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return
	}
	fd := int(pipe.Fd())
	for pause(ctx, lookEvery) {
		if ready(fd, unix.POLLOUT, patience) {
			continue
		}
		// It is open only meanwhile, or writers would never learn that the real reader has gone.
		reader, err := unix.Open(fmt.Sprint("/proc/self/fd/", fd), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			return // it is another user's, and the liveness probe must do
		}
		go stalled()
		for buffer := make([]byte, dropAtOnce); ready(reader, unix.POLLIN, 0) && pause(ctx, dropEvery); {
			if !ready(fd, unix.POLLOUT, 0) {
				dropped(dropLines(reader, buffer))
			}
		}
		_ = unix.Close(reader)
	}
}

// dropLines reads on to the end of a line, so that the real reader gets whole ones.
func dropLines(reader int, buffer []byte) (total int) {
	for into := buffer; total < 2*len(buffer); into = buffer[:1] {
		size, _ := unix.Read(reader, into)
		if size <= 0 {
			break
		}
		total += size
		if bytes.HasSuffix(into[:size], []byte("\n")) {
			break
		}
	}
	return total
}

func ready(fd int, event int16, wait time.Duration) bool {
	for {
		count, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: event}}, int(wait.Milliseconds()))
		if err != unix.EINTR {
			return count != 0
		}
	}
}

func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
