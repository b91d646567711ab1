package metrics

import (
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// nativeStride separates the histograms in the numbers that workers give native buckets.
// Within one, 0 is the bucket of zeros, and half the stride is the bucket that ends at 1.
const nativeStride = 65536

// series holds the totals of one set of labels, for all request metrics.
type series struct {
	cells []float64
	// native holds the histograms by their first cell.
	native           map[int]*nativeHistogram
	created, updated time.Time
	route            *route
	// undefined says that no Ingress names its host.
	undefined bool
}

type nativeHistogram struct {
	schema  int32
	zeros   uint64
	buckets map[int]int64
}

// add takes cell numbers, each followed by its count.
func (s *series) add(l *Layout, counts []float64) {
	for i := 0; i+1 < len(counts); i += 2 {
		switch number, count := int(counts[i]), counts[i+1]; {
		case number >= nativeStride:
			s.addNative(l, number/nativeStride, number%nativeStride, count)
		case number >= 0 && number < len(s.cells):
			s.cells[number] += count
		}
	}
}

func (s *series) addNative(l *Layout, first, bucket int, count float64) {
	if s.native == nil {
		s.native = map[int]*nativeHistogram{}
	}
	h := s.native[first]
	if h == nil {
		h = &nativeHistogram{schema: l.schema, buckets: map[int]int64{}}
		s.native[first] = h
	}
	if bucket == 0 {
		h.zeros += uint64(count)
		return
	}
	h.buckets[coarsen(bucket-nativeStride/2, l.schema-h.schema)] += int64(count)
	for limit := l.options.MaxBuckets; limit > 0 && len(h.buckets) > limit && h.schema > minSchema; h.schema-- {
		merged := map[int]int64{}
		for index, count := range h.buckets {
			merged[coarsen(index, 1)] += count
		}
		h.buckets = merged
	}
}

// coarsen returns the bucket that holds this one once the resolution has been halved some times.
func coarsen(index int, halvings int32) int { return (index + 1<<halvings - 1) >> halvings }

func (s *series) clone() *series {
	clone := &series{cells: slices.Clone(s.cells), created: s.created, native: maps.Clone(s.native)}
	for first, h := range s.native {
		clone.native[first] = &nativeHistogram{h.schema, h.zeros, maps.Clone(h.buckets)}
	}
	return clone
}

// histogramMetric is one histogram of a series. client_golang's constant histograms
// are either classic or native, and a scraper must be able to choose.
type histogramMetric struct {
	desc   *prometheus.Desc
	shape  *histogram
	series *series
	labels []*dto.LabelPair
	// labelValues is needed only for a native histogram.
	labelValues []string
}

func (m histogramMetric) Desc() *prometheus.Desc { return m.desc }

func (m histogramMetric) count() (total float64) {
	for _, count := range m.series.cells[m.shape.sum+1:][:len(m.shape.bounds)+1] {
		total += count
	}
	return total
}

func (m histogramMetric) Write(out *dto.Metric) error {
	count, sum := uint64(m.count()), m.series.cells[m.shape.sum]/m.shape.perUnit
	out.Histogram = &dto.Histogram{SampleCount: &count, SampleSum: &sum}
	if h := m.series.native[m.shape.sum]; h != nil {
		native, err := prometheus.NewConstNativeHistogram(m.desc, count, sum, h.buckets, nil, h.zeros, h.schema,
			prometheus.DefNativeHistogramZeroThreshold, m.series.created, m.labelValues...)
		if err != nil {
			return err
		}
		if err := native.Write(out); err != nil {
			return err
		}
	}
	var below uint64
	for i := range m.shape.bounds {
		below += uint64(m.series.cells[m.shape.sum+1+i])
		out.Histogram.Bucket = append(out.Histogram.Bucket, &dto.Bucket{UpperBound: &m.shape.bounds[i], CumulativeCount: new(below)})
	}
	out.Label = m.labels
	return nil
}
