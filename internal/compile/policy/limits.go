package policy

import (
	"math"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Limits on one replica, which its workers share: lua/genkan/filters/limits.lua and bandwidth.lua.
var (
	limitConnections = annotation.Limit("limit-connections", annotation.Low, "The most concurrent requests from one client, on each replica.").Protects()
	limitRPS         = annotation.Limit("limit-rps", annotation.Low, "The most requests a second from one client, on each replica.").Protects()
	limitRPM         = annotation.Limit("limit-rpm", annotation.Low, "The most requests a minute from one client, on each replica.").Protects()
	limitBurst       = annotation.Int("limit-burst-multiplier", annotation.Low, 0, math.MaxInt16, "The burst allowed above limit-rps and limit-rpm, as a multiple of the limit.").Default("5")
	limitAllowlist   = annotation.Ranges("limit-allowlist", annotation.Low, "Clients that are exempt from limit-connections, limit-rps and limit-rpm.").Alias("limit-whitelist")
	limitRate        = annotation.Int("limit-rate", annotation.Low, 0, math.MaxInt32, "The top speed of each response, in KiB a second. Needs proxy-buffering.").Inherits()
	limitRateAfter   = annotation.Int("limit-rate-after", annotation.Low, 0, math.MaxInt32, "The KiB of a response that are sent at full speed before limit-rate applies.").Inherits()
)

func init() { register(late, readLimits) }

func readLimits(in *Reader) {
	limits := model.Limits{Connections: limitConnections.Get(in.Reader)}
	addRate := func(count int, seconds float64) {
		if count > 0 {
			limits.Rates = append(limits.Rates, model.Rate{Interval: seconds / float64(count), Burst: count * limitBurst.Get(in.Reader)})
		}
	}
	addRate(limitRPS.Get(in.Reader), 1)
	addRate(limitRPM.Get(in.Reader), 60)
	if limits.Connections > 0 || limits.Rates != nil {
		limits.Exempt = readRanges(in, limitAllowlist, model.Ranges{})
		in.policy.Limits = &limits
	}

	switch rate := int64(limitRate.Get(in.Reader)); {
	case rate == 0:
	case in.profile.Buffers > 0 || in.profile.Protocol == model.FCGI:
		in.policy.Bandwidth = &model.Bandwidth{Rate: rate * int64(value.KiB), After: int64(limitRateAfter.Get(in.Reader)) * int64(value.KiB)}
	case limitRate.Has(in.Reader):
		in.Warn(limitRate.Name, diagnostic.NoEffect, "has no effect, as NGINX slows only buffered responses; set proxy-buffering to on.")
	}
}
