package fair_test

import (
	"slices"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/internal/fair"
)

func TestNamespacesTakeTurns(t *testing.T) {
	queue := fair.NewQueue(func(item string) string { return item[:1] }, time.Second, time.Second)
	defer queue.ShutDown()
	for _, item := range []string{"a1", "a2", "a3", "a2", "a4", "b1", "c1", "b2"} {
		queue.Add(item)
	}
	var got []string
	for queue.Len() > 0 {
		item, _ := queue.Get()
		got = append(got, item)
	}
	if want := []string{"a1", "b1", "c1", "a2", "b2", "a3", "a4"}; !slices.Equal(got, want) {
		t.Errorf("the order is %v, want %v", got, want)
	}
}
