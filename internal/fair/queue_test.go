package fair_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"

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

func TestQueueActsAsClientGos(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const first, longest = 3 * time.Millisecond, 100 * time.Millisecond
		ours := fair.NewQueue(func(int) string { return "" }, first, longest)
		theirs := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[int](first, longest))
		random, working := rand.New(rand.NewPCG(1, 2)), map[int]bool{}
		// Items that are due at one time may come in any order, so this takes all.
		takeAll := func(step int) {
			var got, want []int
			for ours.Len() > 0 {
				item, _ := ours.Get()
				got, working[item] = append(got, item), true
			}
			for theirs.Len() > 0 {
				item, _ := theirs.Get()
				want = append(want, item)
			}
			slices.Sort(got)
			slices.Sort(want)
			if !slices.Equal(got, want) {
				t.Fatalf("step %d: %v are ready, want %v", step, got, want)
			}
		}
		for step := range 20000 {
			item, pause := random.IntN(40), time.Duration(random.IntN(200)-10)*time.Millisecond
			switch random.IntN(12) {
			case 0:
				ours.Add(item)
				theirs.Add(item)
			case 1, 2, 3:
				ours.AddAfter(item, pause)
				theirs.AddAfter(item, pause)
			case 4, 5:
				ours.AddRateLimited(item)
				theirs.AddRateLimited(item)
			case 6:
				ours.Forget(item)
				theirs.Forget(item)
			case 7:
				<-time.After(pause / 4)
			case 8:
				takeAll(step)
			default:
				if working[item] {
					delete(working, item)
					ours.Done(item)
					theirs.Done(item)
				}
			}
			synctest.Wait()
			if ours.Len() != theirs.Len() || ours.NumRequeues(item) != theirs.NumRequeues(item) {
				t.Fatalf("step %d: %d are ready, want %d; the item has failed %d times, want %d",
					step, ours.Len(), theirs.Len(), ours.NumRequeues(item), theirs.NumRequeues(item))
			}
		}
		ours.ShutDown()
		theirs.ShutDown()
		ours.Add(-1)
		<-time.After(time.Second)
		takeAll(-1)
		if _, stopped := ours.Get(); !stopped {
			t.Error("the queue has not stopped")
		}
	})
}

func TestWaitingWorkersWakeUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue, got := fair.NewQueue(func(string) string { return "" }, time.Second, time.Second), make(chan string, 2)
		for range 2 {
			go func() {
				item, _ := queue.Get()
				got <- item
			}()
		}
		queue.AddAfter("late", time.Minute)
		if item := <-got; item != "late" {
			t.Errorf("a worker got %q", item)
		}
		queue.ShutDown()
		if item := <-got; item != "" {
			t.Errorf("after the end, a worker got %q", item)
		}
	})
}
