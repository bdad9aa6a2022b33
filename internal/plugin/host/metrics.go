package host

import (
	"cmp"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const maxCustomMetrics = 256

type counters struct {
	restarts, calls, callNanos atomic.Int64
}

func (c *counters) countCall(began time.Time) {
	c.calls.Add(1)
	c.callNanos.Add(int64(time.Since(began)))
}

// Measure reports on the process, and passes on what the plugin last said of itself.
func (s *supervisor[S]) Measure() []sdk.Metric {
	var up, resident float64
	var metrics []sdk.Metric
	if i, _ := s.running(); i != nil {
		up, resident = 1, float64(i.resident.Load())
		if custom := i.metrics.Load(); custom != nil {
			metrics = append(metrics, *custom...)
		}
	}
	return append(metrics,
		sdk.Metric{Name: "plugin_up", Help: "Whether the plugin's process is running.", Value: up},
		sdk.Metric{Name: "plugin_restarts_total", Help: "Attempts to start the plugin again.", Value: float64(s.restarts.Load())},
		sdk.Metric{Name: "plugin_resident_memory_bytes", Help: "Resident memory of the plugin's process and its children.", Value: resident},
		sdk.Metric{Name: "plugin_calls_total", Help: "Batches handed to a filter or output plugin.", Value: float64(s.calls.Load())},
		sdk.Metric{
			Name: "plugin_call_seconds_total", Help: "Time from handing a batch to the plugin until it answered or deferred.",
			Value: time.Duration(s.callNanos.Load()).Seconds(),
		},
	)
}

// customMetrics leaves out the samples that would make a whole scrape fail.
func customMetrics(samples []*pb.Metric) []sdk.Metric {
	var metrics []sdk.Metric
	seen := map[string]bool{}
	help := map[string]string{}
	for _, sample := range samples[:min(len(samples), maxCustomMetrics)] {
		identity := fmt.Sprintf("%q %q", sample.GetName(), sample.GetLabels())
		if seen[identity] || !isMetricName(sample.GetName()) || !areLabels(sample.GetLabels()) {
			continue
		}
		seen[identity] = true
		help[sample.GetName()] = cmp.Or(help[sample.GetName()], wire.Text(sample.GetHelp()))
		metrics = append(metrics, sdk.Metric{
			Name: "plugin_custom_" + sample.GetName(), Help: cmp.Or(help[sample.GetName()], "Reported by a plugin."),
			Labels: sample.GetLabels(), Value: sample.GetValue(),
		})
	}
	return metrics
}

func areLabels(labels map[string]string) bool {
	for name, value := range labels {
		switch name {
		case "pipeline", "input", "filter", "output":
			return false
		}
		if !isMetricName(name) || value == "" {
			return false
		}
	}
	return true
}

func isMetricName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789_") == ""
}
