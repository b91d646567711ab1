package dataplane

import (
	"testing"
	"time"
)

func TestLivenessFailsOnlyOnceNGINXHasLongBeenSilent(t *testing.T) {
	for silent, alive := range map[time.Duration]bool{silentTooLong / 2: true, 2 * silentTooLong: false} {
		var p Proxy
		p.answeredAt.Store(time.Now().Add(-silent).UnixNano())
		if err := p.Liveness(t.Context()); (err == nil) != alive {
			t.Errorf("after %s of silence: %v", silent, err)
		}
	}
}
