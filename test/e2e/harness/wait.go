package harness

import (
	"testing"
	"time"
)

// Patience is how long the harness waits for anything. It is long because only failures use it up.
const Patience = 30 * time.Second

// Eventually calls check until it returns nil, and ends the test with its last error otherwise.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	var err error
	if !Holds(func() bool { err = check(); return err == nil }) {
		t.Fatalf("after %s: %v", Patience, err)
	}
}

// Holds waits for a condition, and reports whether it has come true within Patience.
func Holds(condition func() bool) bool {
	for start := time.Now(); !condition(); {
		waited := time.Since(start)
		if waited > Patience {
			return false
		}
		time.Sleep(min(2*time.Millisecond+waited/5, 200*time.Millisecond))
	}
	return true
}

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must unwraps a result that can only fail if the harness itself is broken.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
