package admin

import (
	"bufio"
	"math"
	"strconv"
	"strings"
)

const metricPrefix = "pipeline_"

// exposition writes Prometheus's text format a sample at a time. A registry would first build
// every sample as a message, which for a thousand pipelines is tens of megabytes.
type exposition struct {
	w *bufio.Writer // keeps the first error for Flush
	// name and help are the current family's. Its heading waits for a first sample.
	name, help, kind string
	headed           bool
	line             []byte
}

// family begins a counter if name ends in _total, and else a gauge.
func (e *exposition) family(name, help string) {
	e.name = name
	e.help = help
	e.kind = "gauge"
	e.headed = false
	if strings.HasSuffix(name, "_total") {
		e.kind = "counter"
	}
}

// sample takes labels as names and values in turn.
func (e *exposition) sample(value float64, labels ...string) { e.suffixed("", value, labels...) }

func (e *exposition) suffixed(suffix string, value float64, labels ...string) {
	b := e.line[:0]
	if !e.headed {
		e.headed = true
		b = appendEscaped(append(b, "# HELP "+metricPrefix+e.name+" "...), e.help, false)
		b = append(b, "\n# TYPE "+metricPrefix+e.name+" "+e.kind+"\n"...)
	}
	b = append(append(append(b, metricPrefix...), e.name...), suffix...)
	separator := byte('{')
	for i := 0; i < len(labels); i += 2 {
		b = append(append(append(b, separator), labels[i]...), '=', '"')
		b = append(appendEscaped(b, labels[i+1], true), '"')
		separator = ','
	}
	if len(labels) > 0 {
		b = append(b, '}')
	}
	b = append(b, ' ')
	if value == math.Trunc(value) && math.Abs(value) < 1<<53 {
		b = strconv.AppendInt(b, int64(value), 10)
	} else {
		b = strconv.AppendFloat(b, value, 'g', -1, 64)
	}
	e.line = append(b, '\n')
	_, _ = e.w.Write(e.line)
}

// appendEscaped also replaces invalid UTF-8, which would fail the whole scrape.
func appendEscaped(b []byte, text string, quoted bool) []byte {
	for _, c := range []byte(strings.ToValidUTF8(text, "\uFFFD")) {
		switch {
		case c == '\n':
			b = append(b, '\\', 'n')
		case c == '\\', c == '"' && quoted:
			b = append(b, '\\', c)
		default:
			b = append(b, c)
		}
	}
	return b
}
