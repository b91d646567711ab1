package e2e

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// manyClients does to the table of rate limits what that many clients of a namespace would, in far less time.
const manyClients = `{{ define "extra-server" }}
location = /clients { content_by_lua_block {
  local limits = require("genkan.quotas.fair_dict").limits
  for client = 1, tonumber(ngx.var.arg_count) do
    limits:charge()
    limits.dict:incr(limits:key(ngx.var.arg_namespace, tostring(client)), 60, ngx.now(), 3600)
  end
} }
{{ end }}`

func TestFullTableOfLimitsForgetsOnlyTheClientsOfWhoeverFilledIt(t *testing.T) {
	t.Parallel()
	template := filepath.Join(harness.TempDir(t), "clients.tmpl")
	harness.Check(t, os.WriteFile(template, []byte(manyClients), 0o644))
	g := harness.New(t).Start("--template", template)
	g.Apply(harness.Ingress{Annotations: harness.Map{"limit-rpm": "1", "limit-burst-multiplier": "2"}})
	wantAdmitted(t, g.Tenant, harness.Request{}, 3, 4)
	g.Get("/clients?namespace=crowded&count=600000").Want(200)
	g.Get("/").Want(503)
	wantAdmitted(t, g.Tenant, harness.Request{From: "192.0.2.11"}, 3, 4)
	g.AwaitStderr(`"crowded"`, "table of rate limits")
}

func TestFullAuthCacheForgetsOnlyTheAnswersOfWhoeverFilledIt(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	crowded := g.NewTenant(t)
	for _, n := range []*harness.Tenant{g.Tenant, crowded} {
		n.Apply(authService, harness.Ingress{Annotations: withAuthURL(harness.Map{
			"auth-cache-key": "$request_uri", "auth-cache-duration": "200 401 1h", "genkan.io/auth-pass-refusal": "true", "genkan.io/auth-refusal-max-size": "1m",
		})})
	}
	g.Get("/").Hit("auth")
	crowded.Handle("auth", harness.Reply{Status: 401, Padding: 500_000}.ServeHTTP)
	for _, path := range numbered("/%d", 80) {
		crowded.Get(path).Want(401)
	}
	crowded.AwaitStderr("{ns}", "cache of auth answers")
	if hits := g.Get("/").Want(200).Hits; len(hits) != 1 {
		t.Error("another namespace's answer has left the cache")
	}
}

func TestKilledWorkerGivesBackItsConnectionCounts(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"worker-processes": "1", "worker-shutdown-timeout": "1h"}).Start()
	g.Apply(harness.Ingress{Annotations: harness.Map{"limit-connections": "1"}})
	holdRequest(t, g.Tenant)
	killWorker(t, g)
	g.Await(harness.Request{}, 200)

	harness.Eventually(t, func() error { return noOpenHeldRequests(g.Tenant) })
	holdRequest(t, g.Tenant)
	old := g.Workers()
	g.Configure(harness.Map{"worker-processes": "1", "worker-shutdown-timeout": "2h"}).AwaitReload(old)
	g.Get("/").Want(503)
	g.Kill(old[0]) // no worker takes its place
	g.Await(harness.Request{}, 200)
}

func TestPoolsOfTLSIdentitiesAreSharedOutAndUsedAgain(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"worker-processes": "1", "upstream-keepalive-timeout": "3"})
	other, names := g.NewTenant(t), harness.Pods("identity", 70)
	for _, name := range names {
		g.Put(tlsService, harness.Secret{Name: name, Cert: harness.CA.Issue(name), CA: harness.CA}, variantIngress(name, withProxySSL(harness.Map{"proxy-ssl-secret": "{ns}/" + name})))
	}
	other.Put(tlsService, proxySSLSecret, harness.Ingress{Annotations: withProxySSL(nil)})
	g.Start()
	keepsConnection := func(name string) bool {
		sources := map[string]bool{}
		for range 2 {
			hit := g.Get("http://" + name + ".{host}/").Hit("app")
			if shown := hit.TLS.PeerCertificates[0].Subject.CommonName; shown != name {
				t.Fatalf("a request of %s went over a connection of %s", name, shown)
			}
			sources[hit.RemoteAddr] = true
		}
		return len(sources) == 1
	}
	for _, name := range names {
		keepsConnection(name)
	}
	if connections := backendConnections(other, 4); connections != 1 {
		t.Errorf("another namespace took %d connections", connections)
	}
	for _, name := range names { // more than there are pools
		if name == names[len(names)-1] || !keepsConnection(name) {
			harness.Eventually(t, func() error {
				if !keepsConnection(name) {
					return fmt.Errorf("%s has no pool", name)
				}
				return nil
			})
		}
	}
}

// Users' keys and sticky cookies must keep their pods from release to release.
func TestHashRingPlacesKeysAsNGINXDoes(t *testing.T) {
	t.Parallel()
	g, pods := harness.New(t).Start(), harness.Pods("app", 300)
	g.Apply(harness.Ingress{Annotations: harness.Map{"upstream-hash-by": "$request_uri"}}, harness.Service{Pods: pods})
	owners := map[uint32]string{}
	for _, pod := range pods {
		name, point := g.PodIP("app", pod).String()+":"+strconv.Itoa(int(harness.HTTP)), uint32(0)
		for range 160 {
			point = crc32.ChecksumIEEE(binary.LittleEndian.AppendUint32([]byte(name), point))
			owners[point] = pod
		}
	}
	points, conn := slices.Sorted(maps.Keys(owners)), g.Connect(harness.Request{})
	for _, key := range numbered("/key-%d", 300) {
		at, _ := slices.BinarySearch(points, crc32.ChecksumIEEE([]byte(key)))
		conn.Get(key).WantPod(owners[points[at%len(points)]])
	}
}
