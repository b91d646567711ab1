package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"golang.org/x/time/rate"

	"github.com/genkan-ingress/genkan/internal/settings"
)

// slidingWindow counts in two fixed windows, and weighs the earlier by how much of it
// the sliding one still covers. It goes by Redis's clock, so replicas need not agree on
// the time. It returns 0 to admit, or the milliseconds to wait.
var slidingWindow = redis.NewScript(`
local limit, window = tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local kept = redis.call("HMGET", KEYS[1], "start", "current", "earlier")
local start, current, earlier = tonumber(kept[1]) or now, tonumber(kept[2]) or 0, tonumber(kept[3]) or 0
if now - start >= 2 * window then
  start, current, earlier = now, 0, 0
elseif now - start >= window then
  start, current, earlier = start + window, 0, current
end
local left = window - (now - start)
if current >= limit then
  return left
elseif earlier * left / window + current >= limit then
  return math.max(1, math.ceil(left - (limit - current) * window / earlier))
end
redis.call("HSET", KEYS[1], "start", start, "current", current + 1, "earlier", earlier)
redis.call("PEXPIRE", KEYS[1], 2 * window)
return 0
`)

// restAfterFailure keeps a dead store from costing every request its timeout.
const restAfterFailure = time.Second

type limiter struct {
	url     string
	timeout time.Duration
	single  *redis.Client
	// cluster takes over once the server has shown itself to be part of one. It connects at its first use.
	cluster   *redis.ClusterClient
	clustered atomic.Bool
	// failedAt is in Unix nanoseconds, or 0 while the store answers.
	failedAt atomic.Int64
	// answers counts them, to tell a store that is down from one call that was slow.
	answers    atomic.Int64
	complaints rate.Sometimes
}

// poolSize lets several workers' namespaces have all their turns at once: see lua/genkan/filters/shared_limit.lua.
const poolSize = 256

// The client would log each failed dial; count logs when the store goes and comes back.
func init() { logging.Disable() }

func (a *Agent) configureLimiter(config *settings.Config) {
	old := a.limiter.Load()
	next := &limiter{url: config.GlobalRateLimitRedisURL, timeout: time.Duration(config.GlobalRateLimitTimeout), complaints: rate.Sometimes{Interval: 10 * time.Second}}
	if old != nil && old.url == next.url && old.timeout == next.timeout {
		return
	}
	if options, err := redis.ParseURL(next.url); err == nil {
		options.Password = cmp.Or(options.Password, os.Getenv("GENKAN_REDIS_PASSWORD"))
		options.MaxRetries, options.DialerRetries, options.ContextTimeoutEnabled = -1, 1, true
		options.PoolSize = poolSize
		next.cluster = redis.NewClusterClient(&redis.ClusterOptions{
			Addrs: []string{options.Addr}, Username: options.Username, Password: options.Password, TLSConfig: options.TLSConfig,
			MaxRetries: -1, ContextTimeoutEnabled: true, PoolSize: poolSize,
		})
		next.single = redis.NewClient(options)
	} else if next.url != "" {
		slog.Error("global-rate-limit-redis-url is not a URL of Redis; write for example redis://redis.ingress.svc:6379/0")
	}
	a.limiter.Store(next)
	if old != nil && old.single != nil {
		time.AfterFunc(old.timeout, func() { _ = errors.Join(old.single.Close(), old.cluster.Close()) })
	}
}

type limitQuestion struct {
	Key           string
	Limit, Window int64
}

type limitAnswer struct {
	Wait int64 `json:"wait"`
}

func (a *Agent) count(ctx context.Context, q limitQuestion) (limitAnswer, error) {
	l := a.limiter.Load()
	if l == nil || l.single == nil || time.Since(time.Unix(0, l.failedAt.Load())) < restAfterFailure {
		return limitAnswer{}, errors.New("the store is down")
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.timeout)
	defer cancel()
	before := l.answers.Load()
	wait, err := l.run(ctx, q)
	_, isReply := errors.AsType[redis.Error](err)
	switch {
	case err == nil:
		l.answers.Add(1)
		if l.failedAt.Swap(0) != 0 {
			slog.Info("the store of global rate limits is back")
		}
	case isReply || l.answers.Load() != before: // this call alone has failed, so the others go on
		l.complaints.Do(func() { slog.Error("a call to the store of global rate limits has failed", "err", err) })
	case l.failedAt.Swap(time.Now().UnixNano()) == 0:
		slog.Error("the store of global rate limits is down", "err", err)
	}
	return limitAnswer{wait}, err
}

func (l *limiter) run(ctx context.Context, q limitQuestion) (int64, error) {
	if !l.clustered.Load() {
		wait, err := slidingWindow.Run(ctx, l.single, []string{q.Key}, q.Limit, q.Window).Int64()
		if !redis.HasErrorPrefix(err, "MOVED") && !redis.HasErrorPrefix(err, "ASK") {
			return wait, err
		}
		l.clustered.Store(true)
	}
	return slidingWindow.Run(ctx, l.cluster, []string{q.Key}, q.Limit, q.Window).Int64()
}
