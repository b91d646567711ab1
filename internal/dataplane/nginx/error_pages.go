package nginx

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// A route's own custom-http-errors is data. lua/genkan/request/errors.lua says how each kind of error is then caught.

// usualErrorLists get a location each, in which NGINX intercepts these statuses by itself. The longest come first.
var usualErrorLists = [][]int{
	{404, 500, 502, 503, 504}, {404, 502, 503, 504}, {500, 502, 503, 504}, {502, 503, 504}, {404, 500}, {404, 503}, {404}, {503},
}

// interceptor is the location for one of those lists.
type interceptor struct {
	Codes    []int  `json:"codes"`
	Location string `json:"location"`
}

// CatchesInLua reports whether nginx.conf is to have the locations for any list of error pages. Their error_page
// would hide one that a template has on a level above.
func (d *Data) CatchesInLua() bool { return d.templateIsBuiltin }

func (l Location) leavesErrorsToLua() bool {
	return l.Root.CatchesInLua() && l.own == nil && l.LeavesErrorsToLua() && !nginxconf.ShapesErrors(l.outer)
}

// ownErrors lists the errors that NGINX itself makes while it calls a backend.
func ownErrors(profile *model.Profile) []int {
	if profile.MaxBody > 0 {
		return []int{413, 500, 502, 504}
	}
	return []int{500, 502, 504}
}

// addInterceptors gives the default server a variant of the entry's profile for each usual list.
func (s *Server) addInterceptors() {
	d := s.Root
	if d.entry == nil || !(Location{Profile: d.entry, Root: d, outer: s.outer}).leavesErrorsToLua() {
		return
	}
	d.interceptors = nil
	for _, codes := range usualErrorLists {
		variant := *d.entry
		variant.Catch, variant.Intercept = codes, true
		profile := variant.WithID()
		if !slices.ContainsFunc(s.Locations, func(l Location) bool { return l.ID == profile.ID }) {
			s.Locations = append(s.Locations, s.namedLocation(profile))
		}
		d.interceptors = append(d.interceptors, interceptor{codes, "@" + profile.ID})
	}
}
