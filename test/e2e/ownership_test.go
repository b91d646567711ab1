package e2e

import (
	"net/http"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var (
	_ = coversKeys(TestHostOwnership, "host-ownership")
	_ = coversAnnotations(TestHostOwnership, "genkan.io/share-host-with")
)

func TestHostOwnership(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"host-ownership": "true"}).Start()
	owner, guest := g.NewTenant(t), g.NewTenant(t)
	url := "http://" + owner.Host
	onOwnersHost := func(name, path string, annotations harness.Map) harness.Ingress {
		return harness.Ingress{Name: name, Hosts: []string{owner.Host}, Paths: []string{"Prefix " + path + " " + name}, Annotations: annotations}
	}
	owner.Apply(harness.Ingress{})
	blog := onOwnersHost("blog", "/blog", harness.Map{"app-root": "/blog"})
	blog.Hosts, blog.TLS = append(blog.Hosts, guest.Host), "blog"
	guest.Apply(blog, onOwnersHost("canary", "/", harness.Map{"canary": "true", "canary-weight": "100"}))
	wantGuestServed := func(served bool) {
		t.Helper()
		got := map[string]bool{
			"path":        owner.Get(url+"/blog").Pod() != "app-1",
			"canary":      owner.Get(url+"/x").Pod() != "app-1",
			"app-root":    owner.Get(url+"/").StatusCode != http.StatusOK,
			"certificate": owner.Get("https://"+owner.Host+"/x").Certificate() != owner.Get("https://unknown.test/").Certificate(),
		}
		for part, applies := range got {
			if applies != served {
				t.Errorf("the guest's %s applies: %t, want %t", part, applies, served)
			}
		}
	}

	wantGuestServed(false)
	guest.AwaitStderr(guest.Namespace+"/blog", "belongs to the namespace "+owner.Namespace, "genkan.io/share-host-with")
	guest.Get("https://{host}/blog").WantPod("blog-1")
	owner.Apply(onOwnersHost("more", "/more", nil))
	owner.Get("/more").WantPod("more-1")

	g.NoReload(func() {
		blog.Annotations["genkan.io/share-host-with"] = "*" // a guest cannot invite itself
		guest.Apply(blog)
		for _, c := range []struct {
			list   string
			served bool
		}{{"others", false}, {"others, " + guest.Namespace, true}, {"", false}, {"*", true}, {"Not/a name", false}} {
			owner.Apply(onOwnersHost("more", "/more", harness.Map{"genkan.io/share-host-with": c.list}))
			wantGuestServed(c.served)
		}
		g.Configure(harness.Map{}).Sync()
		wantGuestServed(true)
		g.Configure(harness.Map{"host-ownership": "true"}).Sync()
	})

	owner.Delete(harness.Ingress{}, harness.Ingress{Name: "more"})
	guest.Get("https://" + owner.Host + "/blog").WantPod("blog-1")
}
