package admin

import (
	"cmp"
	"strconv"
)

// slowRate is the rate below which two looks a moment apart mislead, and the last minute's is shown.
const slowRate = 5

// counter names the event count of an input, a filter or an output.
type counter struct{ pipeline, kind, name string }

// rates holds the counters of an earlier status.
type rates struct {
	seconds float64
	events  map[counter]int64
}

func newRates(now, before *Status) rates {
	r := rates{events: map[counter]int64{}}
	before = cmp.Or(before, new(Status))
	if !before.Started.Equal(now.Started) {
		return r
	}
	r.seconds = now.Time.Sub(before.Time).Seconds()
	for _, p := range before.Pipelines {
		for _, in := range p.Inputs {
			r.events[counter{p.Name, "input", in.Name}] = in.Events
		}
		for _, f := range p.Filters {
			r.events[counter{p.Name, "filter", f.Name}] = f.Events
		}
		for _, o := range p.Outputs {
			r.events[counter{p.Name, "output", o.Name}] = o.Events
		}
	}
	return r
}

// of spells a counter's rate. recent is the daemon's own figure for the last minute, or 0.
func (r rates) of(c counter, events int64, recent float64) string {
	earlier, known := r.events[c]
	if !known || events < earlier || r.seconds <= 0 {
		return "-"
	}
	rate := float64(events-earlier) / r.seconds
	if recent > 0 && recent < slowRate && rate < 2*slowRate {
		return strconv.FormatFloat(recent, 'g', 2, 64)
	}
	return grouped(int64(rate + 0.5))
}
