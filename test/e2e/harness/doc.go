// Package harness runs the real Genkan binary, with real NGINX, for end-to-end tests.
//
// [Main] moves the test binary into private network, mount and PID namespaces, so no packet
// leaves a run and no process outlives it. A test then reads like this:
//
//	func TestUpstreamVhost(t *testing.T) {
//		t.Parallel()
//		g := harness.New(t).Start()
//		g.Apply(harness.Ingress{Annotations: harness.Map{"upstream-vhost": "inner.test"}})
//		if got := g.Get("/").Hit("app").Host; got != "inner.test" {
//			t.Errorf("the backend saw Host %q", got)
//		}
//	}
//
// [New] serves a folder of manifests; [NewInCluster] watches a real API server. Either way the
// [Genkan] has ports and an IngressClass of its own, and is also a [Tenant]: a namespace with a
// host name, whose pods the harness plays. Subtests that share a Genkan each take a further one
// from [Genkan.NewTenant].
//
// In flags, settings, annotations, hosts and URLs, {ns} stands for the tenant's namespace and
// {host} for its host name.
//
// A test fails if the log shows a Lua error, a Go panic or an NGINX message above the error
// level, unless it calls [Genkan.AllowLog].
//
// The environment can change what runs:
//
//	GENKAN_BIN            a binary to test in place of a fresh build of ./cmd/genkan
//	GENKAN_NGINX          the NGINX binary, passed as --nginx
//	GENKAN_TWO_PROCESSES  if set, each Genkan runs as a proxy and a watcher
//	GENKAN_KEEP           if set, logs and runtime folders stay after the run
//	KUBEBUILDER_ASSETS    the folder with etcd and kube-apiserver; .tools/kube/bin by default
package harness
