//go:build bench

package bench

import (
	"fmt"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func throughputRows() []string {
	rows := []string{"http", "metrics", "paths"}
	for _, load := range tlsLoads {
		rows = append(rows, load.name)
	}
	return rows
}

func (r *run) throughput() {
	r.fleet.growTo(1)
	one := r.fleet.requests()
	if r.wants("http") {
		r.add(efficiency, "Plain NGINX", "", 1)
		r.compareOn("one route", r.launchGenkan(1), one, nil)
		r.compareOn("one route", launchHAProxy(r.T, "", ""), one, nil)
		r.compareOn("one route", r.launchTraefik(), one, nil)
	}
	if r.wants("metrics") {
		r.compareOn("with metrics", r.launchGenkan(1, "--enable-metrics"), one, r.wantCounted)
	}
	if r.wants("paths") {
		r.manyPaths()
	}
	for _, load := range tlsLoads {
		if r.wants(load.name) {
			r.compareOverTLS(load)
		}
	}
}

func (r *run) manyPaths() {
	wide := r.fleet.ingress("wide", "site-0")
	var paths []request
	for i := range r.paths {
		wide.Paths = append(wide.Paths, fmt.Sprintf("Prefix /section-%d/page site-0", i))
		paths = append(paths, newRequest(hostOf("wide"), fmt.Sprintf("/section-%d/page/item", i)))
	}
	wide.Paths = wide.Paths[1:] // with no root, only a true match is answered
	r.fleet.Put(wide)
	r.compareOn(count(r.paths)+" paths", r.launchGenkan(1), paths, nil)
	r.fleet.Delete(wide)
}

func (r *run) manyHosts() {
	r.fleet.growTo(r.fleets[2])
	r.compareOn(count(r.fleets[2])+" hosts", r.launchGenkan(1), r.fleet.requests(), nil)
}

// compareOn compares a proxy with plain NGINX over HTTP/1.1, and stops it.
func (r *run) compareOn(label string, subject *proxy, requests []request, check func(requests int)) {
	defer subject.stop()
	plain := launchPlain(r.T, bareRoute)
	defer plain.stop()
	for _, p := range []*proxy{subject, plain} {
		p.await(r.T, requests[len(requests)-1], backendIP)
		p.visit(r.T, requests)
	}
	ratio, answers := r.compare(label, subject, plain, repeating(requests))
	r.add(efficiency, subject.name, label, ratio)
	if check != nil {
		check(answers)
	}
}

func (r *run) wantCounted(requests int) {
	harness.Eventually(r, func() error {
		_, text := r.fleet.Health("/metrics")
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(text))
		counted := 0.0
		for _, series := range families["nginx_ingress_controller_requests"].GetMetric() {
			counted += series.GetCounter().GetValue()
		}
		if err == nil && counted < float64(requests) {
			return fmt.Errorf("the metrics count %.0f of %d requests", counted, requests)
		}
		return err
	})
}
