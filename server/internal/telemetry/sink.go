package telemetry

import (
	"strings"
	"sync"
	"time"

	"github.com/armon/go-metrics"
	"github.com/prometheus/client_golang/prometheus"
)

const (
	timerUnit = time.Millisecond
	// maxSeries bounds memory, since some series are named after peers or certificates.
	maxSeries = 20000
)

// buckets reach from 50 µs to 52 s when the sample is a time.
var buckets = prometheus.ExponentialBuckets(0.05, 4, 11)

// sink is a [metrics.MetricSink] and a [prometheus.Collector].
type sink struct {
	mu     sync.RWMutex
	series map[string]prometheus.Collector
}

func (s *sink) SetGauge(key []string, value float32)    { s.SetGaugeWithLabels(key, value, nil) }
func (s *sink) IncrCounter(key []string, value float32) { s.IncrCounterWithLabels(key, value, nil) }
func (s *sink) AddSample(key []string, value float32)   { s.AddSampleWithLabels(key, value, nil) }
func (s *sink) EmitKey([]string, float32)               {}

func (s *sink) SetGaugeWithLabels(key []string, value float32, labels []metrics.Label) {
	find(s, 'g', key, labels, func(o prometheus.Opts) prometheus.Gauge {
		return prometheus.NewGauge(prometheus.GaugeOpts(o))
	}).Set(float64(value))
}

func (s *sink) IncrCounterWithLabels(key []string, value float32, labels []metrics.Label) {
	find(s, 'c', key, labels, func(o prometheus.Opts) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts(o))
	}).Add(max(float64(value), 0))
}

func (s *sink) AddSampleWithLabels(key []string, value float32, labels []metrics.Label) {
	find(s, 'h', key, labels, func(o prometheus.Opts) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: o.Name, Help: o.Help, ConstLabels: o.ConstLabels, Buckets: buckets})
	}).Observe(float64(value))
}

// find returns a series, and allocates only when it is new.
func find[C prometheus.Collector](s *sink, kind byte, key []string, labels []metrics.Label, create func(prometheus.Opts) C) C {
	id := append(make([]byte, 0, 128), kind)
	for _, part := range key {
		id = append(append(id, part...), 0)
	}
	for _, label := range labels {
		id = append(append(append(append(id, 1), label.Name...), 0), label.Value...)
	}
	s.mu.RLock()
	series, ok := s.series[string(id)]
	s.mu.RUnlock()
	if ok {
		return series.(C)
	}

	opts := prometheus.Opts{
		Name:        "coffer_" + notInNames.ReplaceAllString(strings.Join(key, "_"), "_"),
		Help:        strings.Join(key, "."),
		ConstLabels: prometheus.Labels{},
	}
	for _, label := range labels {
		opts.ConstLabels[notInNames.ReplaceAllString(label.Name, "_")] = label.Value
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if series, ok = s.series[string(id)]; !ok {
		if series = create(opts); len(s.series) < maxSeries {
			s.series[string(id)] = series
		}
	}
	return series.(C)
}

// Describe sends nothing, which tells Prometheus that the series are not known in advance.
func (s *sink) Describe(chan<- *prometheus.Desc) {}

func (s *sink) Collect(out chan<- prometheus.Metric) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, series := range s.series {
		series.Collect(out)
	}
}
