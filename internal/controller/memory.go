package controller

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// gcPercent is low because the heap is mostly objects that stay, and a change makes little garbage.
	gcPercent = 35
	// quietBytes is the most that a second may allocate to count as quiet. It allows for probes, the Lease and a change or two.
	quietBytes = 256 << 10
)

// keepHeapSmall sets the garbage collector's pace, and gives memory back after each burst of work until ctx ends.
// By itself, Go keeps the garbage of a burst for minutes, and some spare pages for good.
func keepHeapSmall(ctx context.Context) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	go func() {
		var watch burstWatch
		samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
		for seconds := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-seconds:
			}
			metrics.Read(samples)
			if watch.ended(samples[0].Value.Uint64(), samples[1].Value.Uint64()) {
				debug.FreeOSMemory()
			}
		}
	}()
}

// burstWatch holds the bytes that had ever been allocated a second ago, and at the end of the last burst.
type burstWatch struct{ before, atLastEnd uint64 }

// ended takes each second's figures, and reports the first quiet one after a burst. A burst allocates at least
// as much as is live, which has cost about three collections, so one more adds at most a third to their time.
func (w *burstWatch) ended(allocated, live uint64) bool {
	quiet := allocated-w.before <= quietBytes
	w.before = allocated
	if !quiet || allocated-w.atLastEnd < live {
		return false
	}
	w.atLastEnd = allocated
	return true
}
