package tunnel

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func lease(t *testing.T, tunnels *Tunnels, namespace string, first, count int) Answer {
	t.Helper()
	request := Request{ID: namespace, Settings: &Settings{Namespace: namespace}}
	for i := range count {
		request.Endpoints = append(request.Endpoints, fmt.Sprint("127.0.0.1:", first+i))
	}
	answer, err := tunnels.Lease(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestANamespaceLeavesSocketsForOthers(t *testing.T) {
	dir, err := os.MkdirTemp("", "") //nolint:usetesting // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	tunnels := Start(t.Context(), dir)
	tunnels.free = 8

	first := lease(t, tunnels, "greedy", 1, 4)
	if len(first.Sockets) != 4 || !lease(t, tunnels, "greedy", 5, 1).Full {
		t.Fatalf("a namespace must get half of the sockets and no more; it got %v", first)
	}
	if again := lease(t, tunnels, "greedy", 1, 1); again.Sockets["127.0.0.1:1"] != first.Sockets["127.0.0.1:1"] {
		t.Errorf("a renewal moved a socket: %v", again)
	}
	if other := lease(t, tunnels, "modest", 1, 1); other.Full || other.Sockets["127.0.0.1:1"] == first.Sockets["127.0.0.1:1"] {
		t.Errorf("another namespace got %v", other)
	}

	for _, s := range tunnels.identities["greedy"].sockets {
		s.renewed.Store(new(time.Now().Add(-2 * leaseTime)))
	}
	next := lease(t, tunnels, "greedy", 4, 3)
	if len(next.Sockets) != 3 || next.Sockets["127.0.0.1:4"] != first.Sockets["127.0.0.1:4"] {
		t.Fatalf("lapsed leases must give way, but not one that is asked for again: %v", next)
	}
	for endpoint, socket := range first.Sockets {
		if socket == next.Sockets["127.0.0.1:5"] || socket == next.Sockets["127.0.0.1:6"] {
			t.Errorf("the socket of %s now leads elsewhere", endpoint)
		}
	}
}
