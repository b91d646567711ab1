package metrics

import (
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
)

const (
	requestsName = "requests"
	maxBounds    = 1000
	// undefinedShare is the part of all series that hosts which no Ingress names may take: clients choose those.
	undefinedShare = 10
	// The finest and the coarsest resolution of a native histogram, as a power of two of buckets to each doubling.
	maxSchema, minSchema = 8, -4
)

// Layout says which request metrics there are, and where each lies in a series' cells.
type Layout struct {
	options        settings.Metrics
	countsRequests bool
	histograms     []histogram
	cells          int
	native         bool
	schema         int32
}

type histogram struct {
	name, help string
	bounds     []float64
	perUnit    float64
	// sum is its first cell.
	sum int
}

// NewLayout reads the flags. It returns nil if metrics are off.
func NewLayout(options settings.Metrics) (*Layout, error) {
	if !options.EnableMetrics {
		return nil, nil
	}
	if err := validate(options); err != nil {
		return nil, err
	}
	excluded := map[string]bool{}
	for _, name := range options.ExcludeSocketMetrics {
		excluded[strings.TrimPrefix(name, prefix)] = true
	}
	l := &Layout{options: options, countsRequests: !excluded[requestsName], cells: 1, native: options.BucketFactor > 1}
	delete(excluded, requestsName)
	for _, h := range []histogram{
		{name: "request_duration_seconds", help: "Time from a request's first byte to the last of its answer.", bounds: options.TimeBuckets, perUnit: 1000},
		{name: "connect_duration_seconds", help: "Time to connect to the backend.", bounds: options.TimeBuckets, perUnit: 1000},
		{name: "header_duration_seconds", help: "Time until the header of the backend's answer.", bounds: options.TimeBuckets, perUnit: 1000},
		{name: "response_duration_seconds", help: "Time until the end of the backend's answer.", bounds: options.TimeBuckets, perUnit: 1000},
		{name: "request_size", help: "Bytes of a request, with its header.", bounds: options.LengthBuckets, perUnit: 1},
		{name: "response_size", help: "Bytes of an answer, with its header.", bounds: options.LengthBuckets, perUnit: 1},
		{name: "bytes_sent", help: "The same as response_size, in other buckets.", bounds: options.SizeBuckets, perUnit: 1},
	} {
		if !excluded[h.name] {
			h.bounds = slices.DeleteFunc(slices.Clone(h.bounds), func(bound float64) bool { return math.IsInf(bound, 1) })
			h.sum, l.cells = l.cells, l.cells+len(h.bounds)+2
			l.histograms = append(l.histograms, h)
		}
		delete(excluded, h.name)
	}
	for name := range excluded {
		slog.Warn("--exclude-socket-metrics has no effect on this name, which is not that of a request metric", "name", name)
	}
	if l.native { // the coarsest whose buckets grow by no more than the factor
		l.schema = int32(max(minSchema, min(maxSchema, -math.Floor(math.Log2(math.Log2(options.BucketFactor))))))
	}
	return l, nil
}

func validate(options settings.Metrics) error {
	for flag, bounds := range map[string][]float64{"time-buckets": options.TimeBuckets, "length-buckets": options.LengthBuckets, "size-buckets": options.SizeBuckets} {
		rising := len(bounds) > 0 && len(bounds) <= maxBounds && math.Abs(bounds[0]) < math.Inf(1)
		for i := 1; rising && i < len(bounds); i++ {
			rising = bounds[i] > bounds[i-1]
		}
		if !rising {
			return fmt.Errorf("--%s must list 1 to %d numbers, each above the one before, as in 1,10,100", flag, maxBounds)
		}
	}
	if options.MaxBuckets < 0 {
		return fmt.Errorf("--max-buckets=%d must be above 0, or 0 for no limit", options.MaxBuckets)
	}
	if options.MaxMetricSeries < 1 {
		return fmt.Errorf("--max-metric-series=%d must be above 0", options.MaxMetricSeries)
	}
	return nil
}

func (l *Layout) maxUndefined() int {
	if !l.options.MetricsPerUndefinedHost {
		return 0
	}
	return max(1, l.options.MaxMetricSeries/undefinedShare)
}

// Counting returns what the workers must know, or nil for a nil layout.
func (l *Layout) Counting() *model.Counting {
	if l == nil {
		return nil
	}
	// Workers tell statuses and hosts apart even where the labels do not, so they get more room.
	const workerRoom = 50000
	counting := &model.Counting{
		Cells: l.cells, Histograms: map[string]model.Histogram{}, MaxSeries: max(workerRoom, l.options.MaxMetricSeries), MaxUndefined: l.maxUndefined(),
	}
	if l.native {
		counting.NativeScale = math.Exp2(float64(l.schema))
	}
	for _, h := range l.histograms {
		bounds := make([]int64, len(h.bounds))
		for i, bound := range h.bounds {
			const roundingError, largest = 1e-6, 1 << 53 // 1.005 * 1000 is just below 1005
			bounds[i] = int64(math.Floor(max(-1, min(largest, bound*h.perUnit+roundingError))))
		}
		counting.Histograms[h.name] = model.Histogram{Sum: h.sum, Bounds: bounds, PerUnit: h.perUnit}
	}
	return counting
}
