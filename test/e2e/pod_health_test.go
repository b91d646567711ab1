package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var _ = coversAnnotations(TestHealthierBalancing,
	"genkan.io/least-connections", "genkan.io/eject-after-failures", "genkan.io/eject-for", "genkan.io/sticky-while-terminating")

// ejecting rests a pod after three failures.
func ejecting(rest string) harness.Ingress {
	return harness.Ingress{Annotations: harness.Map{"genkan.io/eject-after-failures": "3", "genkan.io/eject-for": rest}}
}

func hitsOn(n *harness.Tenant, pod string) int {
	return len(slices.DeleteFunc(n.Hits(), func(hit harness.Hit) bool { return hit.Pod != pod }))
}

func TestHealthierBalancing(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"worker-processes": "3"})
	g.Put(harness.Ingress{Annotations: harness.Map{"proxy-next-upstream": "http_502", "proxy-next-upstream-tries": "2"}}) // a later one would reload
	g.Start()
	run := func(name string, check func(*testing.T, *harness.Tenant)) {
		t.Run(name, func(t *testing.T) { g.NoReload(func() { check(t, g.NewTenant(t)) }) })
	}
	run("least connections spares the busy pods", checkLeastConnections)
	run("a failing pod rests, but never the last", checkEjection)
	run("a rested pod comes back", checkReturnFromEjection)
	run("only failures in a row count", checkFailuresInARow)
	run("a pod that refuses connections rests", checkEjectionOfClosedPorts)
	run("a session leaves its pod only once that rests", checkEjectionOfSessions)
	run("a session stays on a terminating pod", checkStickyWhileTerminating)
}

func checkLeastConnections(t *testing.T, n *harness.Tenant) {
	n.Apply(harness.Ingress{Annotations: harness.Map{"genkan.io/least-connections": "true"}}, harness.Service{Pods: harness.Pods("app", 3)})
	idle, held := harness.Pods("app", 3), []io.Closer{}
	for range 2 {
		held = append(held, holdRequest(t, n))
		hits := n.Hits()
		idle = slices.DeleteFunc(idle, func(pod string) bool { return pod == hits[len(hits)-1].Pod })
	}
	// A worker counts a request down just after its answer, so the next one may see a tie.
	if pods := podsAnswering(n, 60, harness.Request{}); len(idle) != 1 || pods[idle[0]] < 40 {
		t.Errorf("with %v idle, the requests went to %v", idle, pods)
	}
	for _, request := range held {
		request.Close()
	}
	harness.Eventually(t, func() error {
		if pods := podsAnswering(n, 12, harness.Request{}); len(pods) != 3 {
			return fmt.Errorf("with every pod idle, the requests went to %v", pods)
		}
		return nil
	})
}

func checkEjection(t *testing.T, n *harness.Tenant) {
	n.Apply(ejecting("1h"), variantIngress("plain", nil), harness.Service{Pods: []string{"good", "bad"}})
	n.Handle("bad", harness.Reply{Status: 500}.ServeHTTP)
	podsAnswering(n, 20, harness.Request{})
	n.AwaitStderr("resting", n.PodIP("app", "bad").String()+":9000")
	if failed := hitsOn(n, "bad"); failed < 3 {
		t.Errorf("the pod rests after %d failures", failed)
	}
	n.Apply(harness.Service{Pods: []string{"good", "bad"}, Unready: []string{"new"}})
	wantAdmitted(t, n, harness.Request{}, 20, 20)
	n.Await(harness.Request{URL: plainURL}, 500)

	n.Handle("good", harness.Reply{Status: 500}.ServeHTTP)
	podsAnswering(n, 3, harness.Request{})
	n.AwaitStderr("resting", n.PodIP("app", "good").String()+":9000")
	n.Handle("good", nil)
	n.Handle("bad", nil)
	if pods := podsAnswering(n, 20, harness.Request{}); pods["good"] == 0 || pods["good"]+pods["bad"] != 20 {
		t.Errorf("with every pod resting, the requests went to %v", pods)
	}
}

func checkReturnFromEjection(_ *testing.T, n *harness.Tenant) {
	n.Apply(ejecting("500ms"), harness.Service{Pods: []string{"good", "bad"}})
	n.Handle("bad", harness.Reply{Status: 503}.ServeHTTP)
	podsAnswering(n, 20, harness.Request{})
	n.AwaitStderr("resting", n.PodIP("app", "bad").String()+":9000", "for 0.5 s")
	n.Handle("bad", nil)
	n.AwaitThat(harness.Request{}, func(r *harness.Response) bool { return r.Pod() == "bad" })
}

func checkFailuresInARow(t *testing.T, n *harness.Tenant) {
	n.Apply(ejecting("1h"), harness.Service{Pods: []string{"shaky"}})
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	n.Handle("shaky", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			leave()
			<-r.Context().Done()
			return
		}
		harness.Reply{Status: map[string]int{"/fail": 500, "/missing": 404}[r.URL.Path]}.ServeHTTP(w, r)
	})
	conn := n.Connect(harness.Request{}) // one worker notes the attempts in their order
	for _, path := range []string{"/fail", "/fail", "/missing", "/fail", "/fail", "/", "/fail", "/fail"} {
		conn.Get(path)
	}
	n.Apply(harness.Service{Pods: []string{"shaky", "spare"}})
	n.Handle("spare", harness.Reply{Status: 404}.ServeHTTP)
	n.Await(harness.Request{}, 200)

	// A client that gives up says nothing about the pod, so it does not break the row.
	n.Apply(harness.Service{Pods: []string{"shaky"}})
	conn.Get("/fail")
	conn.Get("/fail")
	if _, err := n.Connect(harness.Request{}).Open(ctx, harness.Request{URL: "/hang"}); !errors.Is(err, context.Canceled) { //nolint:bodyclose // there is no answer
		t.Fatalf("the request that the client left ended in %v", err)
	}
	n.AwaitStdout("/hang", " 499 ", n.Namespace)
	conn.Get("/fail")
	n.AwaitStderr("resting", n.PodIP("app", "shaky").String()+":9000")
}

func checkEjectionOfClosedPorts(t *testing.T, n *harness.Tenant) {
	n.Apply(ejecting("1h"), harness.Service{Pods: []string{"good"}, Refusing: []string{"dead"}})
	wantAdmitted(t, n, harness.Request{}, 20, 20) // by retries at first
	n.AwaitStderr("resting", n.PodIP("app", "dead").String()+":")
}

func checkEjectionOfSessions(t *testing.T, n *harness.Tenant) {
	web := ejecting("1h")
	web.Annotations["affinity"], web.Annotations["proxy-next-upstream"], web.Annotations["proxy-next-upstream-tries"] = "cookie", "http_502", "2"
	n.Apply(web, harness.Service{Pods: harness.Pods("app", 2)})
	conn := n.Connect(harness.Request{})
	first := conn.Get("/")
	n.Handle(first.Pod(), harness.Reply{Status: 502}.ServeHTTP)
	conn.Get("/", cookieOf(first)).Want(502).WantHeader("Set-Cookie", "")
	moved := conn.Get("/", cookieOf(first)).Want(200) // the third failure comes before its retry
	if pods := podsAnswering(n, 10, harness.Request{Headers: []string{cookieOf(moved)}}); pods[moved.Pod()] != 10 || len(moved.Cookies()) != 1 {
		t.Errorf("a session that moved to %s with the cookies %v reached %v", moved.Pod(), moved.Cookies(), pods)
	}
}

func checkStickyWhileTerminating(t *testing.T, n *harness.Tenant) {
	n.Apply(harness.Ingress{Annotations: harness.Map{"affinity": "cookie"}}, variantIngress("plain", harness.Map{"affinity": "cookie"}),
		harness.Service{Pods: []string{"old", "new"}})
	onOld := func(r *harness.Response) bool { return r.Pod() == "old" }
	var earlier []string
	for range 8 {
		earlier = append(earlier, cookieOf(n.AwaitThat(harness.Request{}, onOld)))
	}
	plain := cookieOf(n.AwaitThat(harness.Request{URL: plainURL}, onOld))

	n.Apply(harness.Ingress{Annotations: harness.Map{"affinity": "cookie", "genkan.io/sticky-while-terminating": "true"}})
	sessions := []string{cookieOf(n.AwaitThat(harness.Request{}, onOld))}
	for _, cookie := range earlier { // turning it on moves nobody
		sessions = append(sessions, cookieOf(n.Get("/", cookie).WantPod("old")))
	}

	n.Apply(harness.Service{Pods: []string{"new"}, Terminating: []string{"old"}})
	for _, cookie := range sessions {
		n.Get("/", cookie).WantPod("old").WantHeader("Set-Cookie", "")
	}
	n.Get(plainURL, plain).WantPod("new")
	if pods := podsAnswering(n, 10, harness.Request{}); pods["new"] != 10 {
		t.Errorf("new sessions went to %v", pods)
	}

	n.Apply(harness.Service{Pods: []string{"new"}, Unready: []string{"old"}})
	n.Get("/", sessions[0]).WantPod("new")
}
