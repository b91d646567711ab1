package recording

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// The cases reach these places outside the cluster, which the recordings call "outside".
var outsideNames = []string{"origin.example.com", "login.example.com"}

const outsideAddress = "10.99.0.2"

// stage is what the cases of a suite share.
type stage struct {
	genkan   *harness.Genkan
	home     *harness.Tenant
	recorded map[string]string
	// homeInUse keeps cases apart if the home namespace has pods, whose hits belong to no case.
	homeInUse sync.Mutex
	shared    bool
}

// Play starts g and runs each case of the file as a subtest.
func Play(t *testing.T, g *harness.Genkan, path string) {
	t.Helper()
	s, recorded, err := load(path)
	harness.Check(t, err)
	st := &stage{genkan: g, home: g.NamedTenant(t, harness.Home), recorded: recorded, shared: len(s.Home.Services) > 0}
	own, _ := s.Home.translate(st.home)
	st.home.Put(append(own, harness.Object{Object: &networkingv1.IngressClass{
		ObjectMeta: metav1.ObjectMeta{Name: "other"}, Spec: networkingv1.IngressClassSpec{Controller: "example.com/other"},
	}})...)
	g.Configure(s.Config).Start(append(s.Flags, "--ingress-class=nginx", "--publish-status-address=192.0.2.1")...)

	// Each subtest creates its objects and pauses; all go on once this function returns.
	var younger []harness.Resource
	for _, c := range s.Cases {
		t.Run(c.Name, func(t *testing.T) {
			p := st.newPlayer(t, c)
			now, later := c.translate(p.tenant)
			p.tenant.Put(now...)
			for _, object := range p.tenant.Build(later...) {
				younger = append(younger, harness.Object{Object: object})
			}
			t.Parallel()
			p.play(c)
		})
	}
	if younger != nil && g.Manifests == "" {
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) // creation times count whole seconds
	}
	g.Apply(younger...)
}

// player sends one case's requests.
type player struct {
	*stage

	t       *testing.T
	tenant  *harness.Tenant
	cookies harness.Map
	// asRecorded turns this run's ports and addresses into those of the recording.
	asRecorded *strings.Replacer
}

func (st *stage) newPlayer(t *testing.T, c testCase) *player {
	t.Helper()
	n := st.genkan.NamedTenant(t, c.Name)
	n.Handle("", reply{}.ServeHTTP)
	outside, mentions := n.Outside("outside").String(), fmt.Sprint(c)
	for _, name := range outsideNames {
		if strings.Contains(mentions, name) {
			n.Outside("outside", name)
		}
	}
	for _, in := range c.Ingresses {
		for name, value := range in.Annotations {
			in.Annotations[name] = strings.ReplaceAll(value, outsideAddress, outside)
		}
	}
	return &player{stage: st, t: t, tenant: n, cookies: harness.Map{}, asRecorded: strings.NewReplacer(
		outside+":", outsideAddress+":",
		fmt.Sprint(":", st.genkan.HTTPPort), ":8080", fmt.Sprint("port: ", st.genkan.HTTPPort), "port: 8080",
		fmt.Sprint(":", st.genkan.HTTPSPort), ":8443", fmt.Sprint("port: ", st.genkan.HTTPSPort), "port: 8443",
	)}
}

func (p *player) play(c testCase) {
	if p.shared {
		p.homeInUse.Lock()
		defer p.homeInUse.Unlock()
	}
	for i, r := range c.Requests {
		if r.After != nil {
			now, _ := r.After.translate(p.tenant)
			p.tenant.Put(now...)
			p.tenant.Delete(r.After.deletions(p.tenant)...)
		}
		title := p.tenant.Expand(fmt.Sprintf("%s #%d: %s %s", c.Name, i+1, cmp.Or(r.Method, "GET"), cmp.Or(r.URL, r.StatusOf, "/")))
		want := strings.Split(strings.TrimSpace(p.tenant.Expand(cmp.Or(r.Want, p.recorded[title]))), "\n")
		observe := p.send(r)
		compare := func() error {
			if diff := gocmp.Diff(want, observe()); diff != "" {
				return fmt.Errorf("%s (-recorded +got):\n%s", title, diff)
			}
			return nil
		}
		if r.Wait > 0 || r.StatusOf != "" {
			harness.Eventually(p.t, compare)
		} else if err := compare(); err != nil {
			p.t.Error(err)
		}
	}
}
