package publish

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/genkan-ingress/genkan/internal/model"
)

// A host with many routes is stored in parts, each a run of its routes or of its policies, so that a change sends and decodes only
// the runs that it touches. A part never changes, and the host's own entry lists its parts, so one write still switches the whole host.
// lua/genkan/store/parts.lua reads them.

const (
	// mostWholeRoutes is how many routes a host may have and be one entry.
	mostWholeRoutes = 128
	// A run ends after about one item in usualRun. The item itself decides, so a new one moves no other run's ends.
	usualRun, longestRun = 64, 256
)

// partedHost is what is kept of a host that is stored in parts, to find those that its next version has too.
type partedHost struct {
	// parts holds their names, by their lists of routes or of policy IDs in JSON.
	parts map[string]string
	// policies are in the host's order. byAddress spares encoding those that the compiler has kept.
	policies  []*knownPolicy
	byAddress map[*model.Policy]*knownPolicy
	// runs spares encoding the routes that are as they were.
	runs map[runStart]run
}

// knownPolicy has an ID, which stands for it in routes, as its number moves with each new policy. No ID ever stands for another content.
type knownPolicy struct {
	*model.Policy
	id     int
	digest [sha256.Size]byte
	// in is the last version of the host that has it.
	in *partedHost
}

type runStart struct {
	path   string
	action model.Action
	policy int
}

// run is routes that count into their host's policies, and their JSON, which has IDs.
type run struct {
	routes []model.Route
	list   string
}

// splitter makes the parts of one version of a host.
type splitter struct {
	*tables
	old, next *partedHost
}

// setHost replaces a host, or deletes it if that is nil.
func (t *tables) setHost(name string, host *model.Host) {
	old, next := cmp.Or(t.parted[name], &partedHost{}), &partedHost{}
	if host == nil || len(host.Routes) <= mostWholeRoutes {
		set(t.hosts, name, host)
		delete(t.parted, name)
	} else {
		(&splitter{tables: t, old: old, next: next}).split(name, host)
		t.parted[name] = next
	}
	for list, part := range old.parts {
		if next.parts[list] != part {
			t.parts.set(part, "")
		}
	}
}

func (s *splitter) split(name string, host *model.Host) {
	s.next.parts, s.next.runs = make(map[string]string, len(s.old.parts)), make(map[runStart]run, len(s.old.runs))
	s.identify(host.Policies)
	head := struct {
		model.Host
		PolicyParts []string `json:"policyParts,omitempty"`
		RouteParts  []string `json:"routeParts"`
	}{*host, s.splitPolicies(host.Policies), s.splitRoutes(host.Routes)}
	head.Routes, head.Policies = nil, nil
	set(s.hosts, name, &head)
}

func (t *tables) newID() int {
	t.lastID++
	return t.lastID
}

// identify gives each policy the ID of an equal one in the last version, or a new one.
func (s *splitter) identify(policies []*model.Policy) {
	next := s.next
	next.policies, next.byAddress = make([]*knownPolicy, len(policies)), s.old.byAddress
	if next.byAddress == nil {
		next.byAddress = map[*model.Policy]*knownPolicy{}
	}
	for i, policy := range policies {
		if known := next.byAddress[policy]; known != nil && known.in != next {
			next.policies[i], known.in = known, next
		}
	}
	free := map[[sha256.Size]byte][]int{}
	for _, known := range s.old.policies {
		if known.in != next {
			free[known.digest] = append(free[known.digest], known.id)
			delete(next.byAddress, known.Policy)
		}
	}
	for i, policy := range policies {
		if next.policies[i] != nil {
			continue
		}
		text, _ := json.Marshal(policy) // the model is plain data
		known := &knownPolicy{Policy: policy, digest: sha256.Sum256(text), in: next}
		if ids := free[known.digest]; len(ids) > 0 {
			known.id, free[known.digest] = ids[0], ids[1:]
		} else {
			known.id = s.newID()
		}
		next.policies[i], next.byAddress[policy] = known, known
	}
}

// idOf returns the ID of the policy with a number. 0 stands for none.
func (h *partedHost) idOf(number int) int {
	if number == 0 {
		return 0
	}
	return h.policies[number-1].id
}

func (s *splitter) splitPolicies(policies []*model.Policy) (parts []string) {
	list, from := []byte("["), 0
	for i, known := range s.next.policies {
		list = append(strconv.AppendInt(list, int64(known.id), 10), ',')
		if known.id%usualRun == 0 || i+1-from == longestRun || i+1 == len(policies) {
			list[len(list)-1] = ']'
			name, _ := s.part("ids", string(list), policies[from:i+1])
			parts, list, from = append(parts, name), list[:1], i+1
		}
	}
	return parts
}

func (s *splitter) splitRoutes(routes []model.Route) (parts []string) {
	for len(routes) > 0 {
		start := runStart{routes[0].Path, routes[0].Action, s.next.idOf(routes[0].Policy)}
		old := s.old.runs[start]
		count, list := len(old.routes), old.list
		if count == 0 || count > len(routes) || !s.unchanged(old.routes, routes[:count]) {
			count, list = s.encodeRun(routes)
		}
		name, list := s.part("routes", list, nil)
		if count < len(routes) { // the last may be longer next time
			s.next.runs[start] = run{routes[:count], list}
		}
		parts, routes = append(parts, name), routes[count:]
	}
	return parts
}

// unchanged may say no where it takes long to be sure.
func (s *splitter) unchanged(old, routes []model.Route) bool {
	for i := range routes {
		if s.old.idOf(old[i].Policy) != s.next.idOf(routes[i].Policy) || !routes[i].SurelyEquals(&old[i]) {
			return false
		}
	}
	return true
}

// encodeRun returns how many of the routes make the first run, and their JSON.
func (s *splitter) encodeRun(routes []model.Route) (count int, list string) {
	text := []byte("[")
	for more := true; more; {
		route, _ := json.Marshal(s.withIDs(routes[count])) // the model is plain data
		text, count = append(append(text, route...), ','), count+1
		more = crc32.ChecksumIEEE(route)%usualRun != 0 && count < min(longestRun, len(routes))
	}
	text[len(text)-1] = ']'
	return count, string(text)
}

// withIDs returns a copy of a route that names its policies by their IDs.
func (s *splitter) withIDs(route model.Route) model.Route {
	route.Policy = s.next.idOf(route.Policy)
	if slices.ContainsFunc(route.Backends, func(backend model.WeightedBackend) bool { return backend.Policy != 0 }) {
		route.Backends = slices.Clone(route.Backends)
		for i, backend := range route.Backends {
			route.Backends[i].Policy = s.next.idOf(backend.Policy)
		}
	}
	route.Nested = slices.Clone(route.Nested)
	for i, nested := range route.Nested {
		route.Nested[i] = s.withIDs(nested)
	}
	return route
}

// part returns the name of the part that has this list, and adds the part if it is new. It returns the list within the part's entry, for keeping.
func (s *splitter) part(field, list string, policies []*model.Policy) (name, kept string) {
	name = cmp.Or(s.next.parts[list], s.old.parts[list])
	start := func() string { return `{"name":"` + name + `","` + field + `":` }
	if name == "" {
		name = "part " + strconv.Itoa(s.newID())
		rest := "}"
		if policies != nil {
			text, _ := json.Marshal(policies) // the model is plain data
			rest = `,"policies":` + string(text) + "}"
		}
		s.parts.set(name, start()+list+rest)
	}
	kept = s.parts.texts[name][len(start()):][:len(list)]
	s.next.parts[kept] = name
	return name, kept
}
