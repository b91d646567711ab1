//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const (
	leastFilterRatio = 0.80
	filterHost       = "filters.bench.test"
)

// filter is some work on a route, as Genkan and as plain NGINX are told to do it, with the signs that it is done.
type filter struct {
	name, label string
	// least is the ratio below which the row fails, if not leastFilterRatio.
	least float64

	annotations, settings harness.Map
	// resources come after the route's Ingress and its Service "app", and may replace them.
	resources []harness.Resource
	plain     directives

	// setUp starts what else the row needs, and fills in the fields that depend on it.
	setUp func(t *testing.T, f *filter)
	// credential gets a client's header line from Genkan, if a made-up token will not do. credentials holds the results.
	credential  func(genkan *proxy, client int) string
	credentials [loadConnections]string

	// want has headers of every answer.
	want harness.Map
	// judge gets the values of the header named by tallied, for each client of a round.
	tallied string
	judge   func(clients []tally) error
	probe   probe
}

// probe sends requests that show some work to be done, such as one that must be refused. It may be nil.
type probe func(p *proxy) error

func (send probe) check(p *proxy) error {
	if send == nil {
		return nil
	}
	return send(p)
}

// tally counts answers by the value of a header.
type tally map[string]int

func sum(clients []tally) (all tally, answers int) {
	all = tally{}
	for _, client := range clients {
		for value, count := range client {
			all[value] += count
			answers += count
		}
	}
	return all, answers
}

func filterNames() (names []string) {
	for _, f := range commonFilters {
		names = append(names, f.name)
	}
	return names
}

func (r *run) filters() {
	for _, f := range commonFilters {
		if !r.wants(f.name) {
			continue
		}
		ratio := r.compareFilter(f)
		r.add(filterRates, "Genkan", f.label, ratio)
		if least := cmp.Or(f.least, leastFilterRatio); ratio < least && !*quick {
			r.Errorf("filters/%s has %.2f of plain NGINX's rate; at least %.2f is needed", f.name, ratio, least)
		}
	}
}

func (r *run) compareFilter(f filter) float64 {
	if f.setUp != nil {
		f.setUp(r.T, &f)
	}
	g := harness.New(r)
	g.Put(service("app", backendIP), harness.Ingress{Hosts: []string{filterHost}, Annotations: f.annotations})
	g.Put(f.resources...)
	settings := harness.Map{"worker-processes": "1"}
	maps.Copy(settings, f.settings)
	subject := launchConfigured(g.Configure(settings))
	defer subject.stop()
	plain := launchPlain(r.T, f.plain)
	defer plain.stop()

	g.AwaitReady()
	for client := range f.credentials {
		f.credentials[client] = fmt.Sprint("Authorization: Bearer client-", client)
		if f.credential != nil {
			f.credentials[client] = f.credential(subject, client)
		}
	}
	pair := []*proxy{subject, plain}
	for _, p := range pair {
		harness.Eventually(r, func() error {
			c := caller{port: p.port}
			defer c.hangUp()
			_, err := c.call(newRequest(filterHost, usualPath, f.credentials[0]))
			return err
		})
	}
	ratio, _ := r.compare(f.label, subject, plain, f.load)
	for _, p := range pair { // last, so that the JIT has compiled the usual request
		if err := f.probe.check(p); err != nil {
			r.Errorf("%s, %s: %v", p.name, f.label, err)
		}
	}
	return ratio
}

// load implements traffic.
func (f filter) load(p *proxy, length time.Duration) (int, error) {
	var group errgroup.Group
	clients, end := make([]tally, loadConnections), time.Now().Add(length)
	for i := range clients {
		group.Go(func() (err error) {
			clients[i], err = f.browse(p, i, end)
			return err
		})
	}
	err := group.Wait()
	if err == nil && f.judge != nil {
		err = f.judge(clients)
	}
	if err != nil {
		return 0, fmt.Errorf("%s, %s: %w", p.name, f.label, err)
	}
	_, answers := sum(clients)
	return answers, nil
}

// browse is a client with an address and credentials of its own, which sends back a cookie that it is given.
func (f filter) browse(p *proxy, client int, end time.Time) (tally, error) {
	c := caller{port: p.port, from: fmt.Sprint("198.51.100.", 1+client)}
	defer c.hangUp()
	credentials := f.credentials[client]
	next, seen := newRequest(filterHost, usualPath, credentials), tally{}
	for more := true; more; more = time.Now().Before(end) {
		header, err := c.fetch(next)
		if err == nil {
			err = wantHeaders(header, f.want)
		}
		if err != nil {
			return nil, err
		}
		if cookie, _, _ := strings.Cut(header.Get("Set-Cookie"), ";"); cookie != "" {
			next = newRequest(filterHost, usualPath, credentials, "Cookie: theme=dark; "+cookie)
		}
		seen[header.Get(f.tallied)]++
	}
	return seen, nil
}
