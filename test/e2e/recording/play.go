package recording

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// The recordings were made with these ports, and with one server, "outside", for all that is not in the cluster.
const httpPort, httpsPort = 8080, 8443

var (
	outsideAddress = netip.MustParseAddr("10.99.0.2")
	outsideName    = regexp.MustCompile(`(?:://|"externalName":")([a-z0-9.-]+\.(?:test|example\.com))\b`)
)

// stage is what the cases of a suite share.
type stage struct {
	genkan   *harness.Genkan
	home     *harness.Tenant
	file     string
	recorded map[string]string
	// homeInUse is locked by a case that reaches the home namespace's pods or the outside, whose hits name no case.
	homeInUse sync.RWMutex
	shared    bool
	// converter is nil if Genkan gets the Ingresses themselves.
	converter *converter
	// http3 says that requests with TLS go over QUIC.
	http3 bool
}

// Play starts g and runs each case of a file in dir as a subtest. The file is named without its
// extension. As its ports and addresses are fixed, only one file can play at a time.
//
// A snippet, if given, is added to the configuration-snippet of each Ingress that names its hosts. The flags follow the file's own.
func Play(t *testing.T, g *harness.Genkan, dir, file, snippet string, flags ...string) {
	t.Helper()
	s, st := newStage(t, g, dir, file)
	if snippet != "" {
		s.addSnippet(snippet)
	}
	st.play(t, s, flags...)
}

func newStage(t *testing.T, g *harness.Genkan, dir, file string) (*suite, *stage) {
	t.Helper()
	s, recorded, err := load(filepath.Join(dir, file+".yaml"))
	harness.Check(t, err)
	g.HTTPPort, g.HTTPSPort = httpPort, httpsPort
	for _, flag := range s.Flags {
		if path, found := strings.CutPrefix(flag, "--health-check-path="); found {
			g.HealthPath = path
		}
	}
	return s, &stage{genkan: g, home: g.NamedTenant(t, harness.Home), file: file, recorded: recorded, shared: len(s.Home.Services) > 0}
}

func (st *stage) play(t *testing.T, s *suite, flags ...string) {
	t.Helper()
	g := st.genkan
	st.home.Handle("", reply{}.ServeHTTP)
	st.home.OutsideAt(outsideAddress, "outside", s.outsideNames()...)
	own, _ := s.Home.translate(st.home)
	st.put(st.home, append(own, harness.Object{Object: &networkingv1.IngressClass{
		ObjectMeta: metav1.ObjectMeta{Name: "other"}, Spec: networkingv1.IngressClassSpec{Controller: "example.com/other"},
	}})...)
	g.Configure(s.Config)
	flags = slices.Concat([]string{"--ingress-class=nginx", "--publish-status-address=192.0.2.1"}, s.Flags, flags)
	// A conversion comes in one piece, and starting with it in place saves a reload.
	startsLast := st.converter != nil && g.Manifests != ""
	if !startsLast {
		g.Start(flags...)
	}

	// Each subtest creates its objects and pauses; all go on once this function returns.
	var younger []client.Object
	for _, c := range s.Cases {
		t.Run(c.Name, func(t *testing.T) {
			p := st.newPlayer(t, c)
			now, later := c.translate(p.tenant)
			st.put(p.tenant, now...)
			younger = append(younger, p.tenant.Build(later...)...)
			t.Parallel()
			p.play(c)
		})
	}
	if younger != nil && g.Manifests == "" && st.converter == nil {
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) // creation times count whole seconds
	}
	st.put(g.Tenant, asResources(younger)...)
	st.settle(t, g.Tenant)
	if startsLast {
		g.Start(flags...)
	}
}

func (st *stage) put(n *harness.Tenant, resources ...harness.Resource) {
	st.change((*harness.Tenant).Put, n, resources)
}

func (st *stage) change(how func(*harness.Tenant, ...harness.Resource), n *harness.Tenant, resources []harness.Resource) {
	if st.converter != nil {
		resources = asResources(st.converter.divert(how, n.Build(resources...)))
	}
	how(n, resources...)
}

// settle waits until Genkan serves all changes.
func (st *stage) settle(t *testing.T, n *harness.Tenant) {
	t.Helper()
	if st.converter != nil {
		st.converter.convert(t)
	}
	n.Sync()
}

// player sends one case's requests.
type player struct {
	*stage

	t       *testing.T
	tenant  *harness.Tenant
	cookies harness.Map
	outcome Outcome
}

func (st *stage) newPlayer(t *testing.T, c testCase) *player {
	t.Helper()
	n := st.genkan.NamedTenant(t, c.Name)
	n.Handle("", reply{}.ServeHTTP)
	return &player{stage: st, t: t, tenant: n, cookies: harness.Map{}, outcome: Outcome{Case: c.Name}}
}

func (s *suite) outsideNames() (names []string) {
	text, _ := json.Marshal(s) // it was read from JSON
	for _, match := range outsideName.FindAllSubmatch(text, -1) {
		names = append(names, string(match[1]))
	}
	return names
}

func (st *stage) reachesHome(c testCase) bool {
	for title, lines := range st.recorded {
		if strings.HasPrefix(title, c.Name+" #") && strings.Contains(lines, "outside") {
			return true
		}
	}
	return st.shared || slices.ContainsFunc(c.Requests, func(r request) bool { return strings.Contains(r.Want, "outside") })
}

func (p *player) play(c testCase) {
	lock := p.homeInUse.RLocker()
	if p.reachesHome(c) {
		lock = &p.homeInUse
	}
	lock.Lock()
	defer lock.Unlock()
	for i, r := range c.Requests {
		if r.After != nil {
			now, _ := r.After.translate(p.tenant)
			p.put(p.tenant, now...)
			p.change((*harness.Tenant).Remove, p.tenant, r.After.deletions(p.tenant))
			p.settle(p.t, p.tenant)
		}
		if r.StatusOf == "" || p.converter == nil { // a conversion leaves no Ingress to have a status
			p.step(c.Name, i+1, r)
		}
	}
	if p.converter != nil {
		p.converter.finish(p.outcome)
	}
}

func (p *player) step(testCase string, number int, r request) {
	title := p.tenant.Expand(fmt.Sprintf("%s #%d: %s %s", testCase, number, cmp.Or(r.Method, "GET"), cmp.Or(r.URL, r.StatusOf, "/")))
	text := cmp.Or(keptAnswer(p.file, testCase, number).Want, r.Want, p.recorded[title])
	if replacer := corrected[p.file]; replacer != nil {
		text = replacer.Replace(text)
	}
	want := p.forHTTP3(r, strings.Split(strings.TrimSpace(p.tenant.Expand(text)), "\n"))
	observe := p.send(r)
	got := observe()
	if r.Wait > 0 || r.StatusOf != "" {
		harness.Holds(func() bool {
			got = observe()
			return slices.Equal(want, got)
		})
	}
	p.outcome.Requests++
	if slices.Equal(want, got) {
		return
	}
	diff := fmt.Sprintf("%s (-recorded +got):\n%s", title, gocmp.Diff(want, got))
	p.outcome.Differences = append(p.outcome.Differences, Difference{diff, isLooser(want, got)})
	if p.converter == nil {
		p.t.Error(diff)
	}
}
