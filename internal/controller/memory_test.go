package controller

import (
	"slices"
	"testing"
)

func TestMemoryIsGivenBackOnceAfterEachBurst(t *testing.T) {
	const live, little = 20 << 20, quietBytes / 2
	var watch burstWatch
	var allocated uint64
	var ends []int
	for second, bytes := range []uint64{live, live, little, 0, little, live / 2, 0, live / 2, 2 * quietBytes, little, 0} {
		allocated += bytes
		if watch.ended(allocated, live) {
			ends = append(ends, second)
		}
	}
	if want := []int{2, 9}; !slices.Equal(ends, want) {
		t.Errorf("bursts ended in the seconds %v, want %v", ends, want)
	}
}
