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
		"The most requests from one client in each global-rate-limit-window, across all replicas.").Protects().Alias("global-rate-limit")
	sharedWindow = annotation.New(annotation.OwnPrefix+"global-rate-limit-window", "time", annotation.Low, value.ParseTimeout,
		"The length of the time window in which global-rate-limit counts requests.").Default("1s").Protects().Alias("global-rate-limit-window")
	sharedKey = annotation.Template(annotation.OwnPrefix+"global-rate-limit-key", annotation.High,
		"The text that identifies a client for global-rate-limit, such as $http_x_api_key.").Default("$remote_addr").Protects().Alias("global-rate-limit-key")
	sharedExempt = annotation.Ranges(annotation.OwnPrefix+"global-rate-limit-ignored-cidrs", annotation.Medium,
		"Clients that are exempt from global-rate-limit.").Alias("global-rate-limit-ignored-cidrs")
	sharedOnFailure = annotation.Enum(annotation.OwnPrefix+"global-rate-limit-on-failure", annotation.Low, []string{"open", "closed"},
		"What global-rate-limit does while Redis is down: open lets requests pass, and closed answers 503.").Default("open").Protects()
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
