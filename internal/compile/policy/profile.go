package policy

import (
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Sizes are rounded up to these tiers, so that few profiles serve many routes.
var (
	bufferTiers     = []value.Size{4 * value.KiB, 16 * value.KiB, 128 * value.KiB, value.MiB}
	bodyBufferTiers = []value.Size{8 * value.KiB, 128 * value.KiB, value.MiB}
	// streamedTiers hold a body of unknown length that is passed on as it arrives. The last is the largest size that can be written.
	streamedTiers = []int64{1 << 20, 4 << 20, 16 << 20, 64 << 20, 256 << 20, 1 << 30, 4 << 30, 16 << 30, 64 << 30, 256 << 30, 64 << 40}
)

const (
	defaultRetryOn     = "error timeout"
	defaultBuffers     = 8
	defaultMaxTempFile = int64(value.GiB)
)

// tier returns the first tier that holds size; past the last, tiers grow fourfold.
func tier[T ~int64](tiers []T, size T) int64 {
	if i := slices.IndexFunc(tiers, func(t T) bool { return t >= size }); i >= 0 {
		return int64(tiers[i])
	}
	rounded := tiers[len(tiers)-1]
	for rounded < size {
		rounded *= 4
	}
	return int64(rounded)
}

// BareProfile is the profile of routes that need nothing special. It must not be changed.
var BareProfile = baseProfile().WithID()

func baseProfile() model.Profile {
	return model.Profile{Protocol: model.HTTP, Buffer: int64(bufferTiers[0]), LargeBuffer: true, BodyBuffer: int64(bodyBufferTiers[0]), RetryOn: defaultRetryOn}
}

// CommonProfiles lists the combinations that most routes come to, given the profile of one with no annotations.
func CommonProfiles(standard *model.Profile) []*model.Profile {
	profiles := []*model.Profile{standard}
	base := baseProfile()
	base.RetryOn, base.RetryFor, base.HTTP10 = standard.RetryOn, standard.RetryFor, standard.HTTP10
	base.Catch, base.Intercept = standard.Catch, standard.Intercept
	add := func(change func(p *model.Profile)) {
		p := base
		change(&p)
		if named := p.WithID(); !slices.ContainsFunc(profiles, func(known *model.Profile) bool { return known.ID == named.ID }) {
			profiles = append(profiles, named)
		}
	}
	add(func(p *model.Profile) { *p = baseProfile() })
	for _, bodyBuffer := range bodyBufferTiers {
		add(func(p *model.Profile) { p.BodyBuffer = int64(bodyBuffer) })
		for _, buffer := range bufferTiers {
			sized := func(p *model.Profile) {
				p.Buffer, p.LargeBuffer, p.BodyBuffer = int64(buffer), false, int64(bodyBuffer)
			}
			add(sized)
			add(func(p *model.Profile) {
				sized(p)
				p.Buffers, p.MaxTempFile = defaultBuffers, defaultMaxTempFile
			})
		}
	}
	for _, limit := range append([]int64{0}, streamedTiers...) {
		for _, buffer := range bufferTiers[1:3] {
			add(func(p *model.Profile) {
				p.StreamBody, p.MaxBody, p.Buffer, p.LargeBuffer = true, limit, int64(buffer), false
			})
		}
		add(func(p *model.Profile) {
			*p = model.Profile{Protocol: model.GRPC, MaxBody: limit, Catch: base.Catch}
		})
	}
	for _, conditions := range []string{"error timeout http_502", "error timeout http_503", "error timeout http_502 http_503 http_504"} {
		add(func(p *model.Profile) { p.RetryOn = conditions })
	}
	if standard.Intercept {
		add(func(p *model.Profile) {
			*p = *standard
			p.SignIn, p.Catch = true, []int{401}
		})
	}
	add(func(p *model.Profile) { p.Mirror = true })
	add(func(p *model.Profile) { p.HTTP10 = true })
	return profiles
}

func finishProfile(in *Reader) {
	field := "metadata.annotations"
	if in.profile.WAF != nil {
		field = enableWAF.Name
	}
	if in.profile.Snippet != "" {
		field = ConfigurationSnippet.Name
		in.profile.LargeBuffer = false // its directives may rest on ingress-nginx's size, and its own location takes upgrades too
		in.profile.BeforeSnippet, in.profile.Snippet = corsBeforeSnippet(in), withAnnotations(in)
		in.policy.Upstream.Streamed = in.policy.Upstream.Streamed || strings.Contains(in.profile.Snippet+in.Config.LocationSnippet, "_request_buffering")
		// A snippet's location is entered once, so it must hold the exact limit itself.
		in.profile.MaxBody, in.policy.Upstream.Bounded, in.policy.Raw = in.policy.MaxBody, true, true
	}
	catchInLua(in)
	var err error
	if in.out.Profile, err = in.engine.Profile(*in.profile, in.object); err != nil && in.profile.Snippet != "" {
		in.Close(field, diagnostic.BadValue, "%s", Refused(err, in.Written(field), "location-snippet", in.Config.LocationSnippet))
	} else if err != nil {
		in.Close(field, diagnostic.BadValue, "%v.", err)
	}
	in.policy.Profile = in.out.Profile.ID
}
