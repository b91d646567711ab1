package publish

import "testing"

func TestNoNamespaceTakesAllRoomForOldWorkers(t *testing.T) {
	var p pace
	for _, c := range []struct {
		namespace string
		want      int
	}{{"first", 4}, {"second", 2}, {"third", 1}, {"", 1}, {"fourth", 0}} {
		got := 0
		for ; p.hasRoom(c.namespace) && got <= MaxOldGenerations; got++ {
			p.old = append(p.old, generation{namespace: c.namespace})
		}
		if got != c.want {
			t.Errorf("%q got %d reloads, want %d", c.namespace, got, c.want)
		}
	}
}
