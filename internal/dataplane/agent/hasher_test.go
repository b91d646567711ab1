package agent

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// slowHasher takes a second of synctest's clock for each hash, and counts them.
func slowHasher(hashes *atomic.Int32) *hasher {
	h := newHasher()
	h.compare = func(_, _ []byte) error {
		hashes.Add(1)
		time.Sleep(time.Second)
		return nil
	}
	return h
}

func TestTheSamePasswordIsHashedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hashes atomic.Int32
		var all sync.WaitGroup
		h := slowHasher(&hashes)
		for range 100 {
			all.Go(func() {
				if answer, err := h.check(t.Context(), passwordQuestion{"shop", "hash", []byte("right")}); !answer.Matches {
					t.Errorf("the password is refused: %v", err)
				}
			})
		}
		all.Wait()
		if hashes.Load() != 1 {
			t.Errorf("it was hashed %d times", hashes.Load())
		}
	})
}

func TestGuessesDelayAnotherNamespaceByOneTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var guesses sync.WaitGroup
		var refused atomic.Int32
		h := slowHasher(new(atomic.Int32))
		for i := range 20 * h.turns.Width {
			guesses.Go(func() {
				if _, err := h.check(t.Context(), passwordQuestion{"guessed", "hash", fmt.Append(nil, i)}); err != nil {
					refused.Add(1)
				}
			})
		}
		synctest.Wait()
		began := time.Now()
		if answer, err := h.check(t.Context(), passwordQuestion{"shop", "hash", []byte("right")}); !answer.Matches || time.Since(began) > 2*time.Second {
			t.Errorf("after %s, the answer is %v, %v", time.Since(began), answer, err)
		}
		guesses.Wait()
		if refused.Load() == 0 {
			t.Error("the guesses waited without a bound")
		}
	})
}
