package cli

import (
	"math"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// metricsHandler gives Prometheus's format, or with format=json each metric's samples by its name.
func metricsHandler(metrics prometheus.Gatherer) http.HandlerFunc {
	usual := promhttp.HandlerFor(metrics, promhttp.HandlerOpts{})
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("format") != "json" {
			usual.ServeHTTP(w, r)
			return
		}
		byName, err := samplesOf(metrics)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		writeJSON(w, byName)
	}
}

type sample struct {
	Labels model.Metric `json:"labels"`
	Value  float64      `json:"value"`
}

// samplesOf leaves out the values that JSON has no number for.
func samplesOf(metrics prometheus.Gatherer) (map[model.LabelValue][]sample, error) {
	families, err := metrics.Gather()
	if err != nil {
		return nil, err
	}
	all, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, families...)
	byName := map[model.LabelValue][]sample{}
	for _, one := range all {
		name := one.Metric[model.MetricNameLabel]
		delete(one.Metric, model.MetricNameLabel)
		if value := float64(one.Value); !math.IsNaN(value) && !math.IsInf(value, 0) {
			byName[name] = append(byName[name], sample{one.Metric, value})
		}
	}
	return byName, err
}
