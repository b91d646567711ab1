package policy

import (
	"math"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// A rate limit across replicas. lua/genkan/filters/shared_limit.lua has the controller count in Redis.
var (
	sharedLimit = annotation.Int(annotation.OwnPrefix+"global-rate-limit", annotation.Low, 0, math.MaxInt32,
		"Requests from one client in each window, across all replicas.").Protects().Alias("global-rate-limit")
	sharedWindow = annotation.New(annotation.OwnPrefix+"global-rate-limit-window", "time", annotation.Low, value.ParseTimeout,
		"The length of that window.").Default("1s").Protects().Alias("global-rate-limit-window")
	sharedKey = annotation.Template(annotation.OwnPrefix+"global-rate-limit-key", annotation.High,
		"What tells clients apart.").Default("$remote_addr").Protects().Alias("global-rate-limit-key")
	sharedExempt = annotation.Ranges(annotation.OwnPrefix+"global-rate-limit-ignored-cidrs", annotation.Medium,
		"Clients that it spares.").Alias("global-rate-limit-ignored-cidrs")
	sharedOnFailure = annotation.Enum(annotation.OwnPrefix+"global-rate-limit-on-failure", annotation.Low, []string{"open", "closed"},
		"Whether requests pass, or get 503, while the store is down.").Default("open").Protects()
)

func init() { register(normal, readSharedLimit) }

func readSharedLimit(in *Reader) {
	count := sharedLimit.Get(in.Reader)
	if count == 0 {
		return
	}
	limit := &model.SharedLimit{
		Limit: count, Window: sharedWindow.Get(in.Reader).Milliseconds(), Key: sharedKey.Get(in.Reader), Exempt: readRanges(in, sharedExempt, model.Ranges{}),
		Code: in.Config.GlobalRateLimitStatusCode, FailClosed: sharedOnFailure.Get(in.Reader) == "closed",
	}
	limit.Timeout = in.Config.GlobalRateLimitTimeout.Milliseconds()
	const advice = "has nowhere to count; have the administrator set global-rate-limit-redis-url in the ConfigMap."
	switch {
	case in.Config.GlobalRateLimitRedisURL != "":
		in.policy.SharedLimit = limit
	case limit.FailClosed:
		in.Close(sharedLimit.Name, diagnostic.Missing, advice)
	default:
		in.Warn(sharedLimit.Name, diagnostic.NoEffect, advice+" Nothing is limited.")
	}
}
