package config

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// busInput and busOutput are the settings of components that connect pipelines to each other.
type (
	busInput  interface{ BusAddress() string }
	busOutput interface{ BusDestinations() []string }
)

// deadLetterInput is the settings of an input that takes the named pipeline's dead letters.
type deadLetterInput interface{ DeadLettersOf() string }

// links are the ways from one pipeline to another.
type links struct {
	receivers map[string]receiver // by address
	senders   []sender
	readers   []deadLetterReader
}

type deadLetterReader struct {
	at       place
	pipeline *Pipeline
	of       string
}

type receiver struct {
	pipeline *Pipeline
	input    *Input
	choseAck bool
}

type sender struct {
	at       place
	pipeline *Pipeline
	output   *Output
}

func (l *links) addInput(at place, p *Pipeline, in *Input) {
	if s, ok := in.settings.(busInput); ok {
		in.Address = s.BusAddress()
		l.receivers[in.Address] = receiver{pipeline: p, input: in, choseAck: at.has("ack")}
	}
	if s, ok := in.settings.(deadLetterInput); ok {
		l.readers = append(l.readers, deadLetterReader{at: at, pipeline: p, of: s.DeadLettersOf()})
	}
}

func (l *links) addOutput(at place, p *Pipeline, o *Output) {
	if s, ok := o.settings.(busOutput); ok {
		o.Destinations = s.BusDestinations()
		l.senders = append(l.senders, sender{at: at, pipeline: p, output: o})
	}
}

// connect gives each pipeline its Upstream, and refuses a cycle: under pressure, each of its pipelines
// would wait for the next for good.
func (b *builder) connect() {
	for _, s := range b.links.senders {
		for _, address := range s.output.Destinations {
			to, found := b.links.receivers[address]
			if !found {
				b.reportAbsent(s, address)
			} else if way := wayDown(to.pipeline, s.pipeline, map[*Pipeline]bool{}); way != nil {
				b.fail(s.at, "send_to", "%q makes a cycle, %s -> %s, which would stop permanently under pressure: send the events to another pipeline",
					address, strings.Join(way, " -> "), to.pipeline.Name)
			} else if !slices.Contains(to.pipeline.Upstream, s.pipeline) {
				to.pipeline.Upstream = append(to.pipeline.Upstream, s.pipeline)
			}
		}
	}
	for b.passOnAcks() {
	}
}

func (b *builder) reportAbsent(s sender, address string) {
	message := fmt.Sprintf("no pipeline input has the address %q", address)
	remedy := "add one"
	if len(b.links.receivers) > 0 {
		remedy = settings.Suggest(address, slices.Sorted(maps.Keys(b.links.receivers)))
	}
	message += "; " + remedy
	b.failLink(s.at, s.pipeline, "send_to", message)
	// A warning lets the config be checked. It must not run, also where a reload would keep the output.
	s.output.Instance = unlinkedOutput{s.at.Diagnose(s.at.label, "send_to", message)}
	s.output.identity += " unlinked"
}

// unlinkedOutput stands in for an output whose events would wait for good. It cannot be opened.
type unlinkedOutput struct{ fault error }

func (o unlinkedOutput) Open(context.Context, sdk.Env) error { return o.fault }

func (o unlinkedOutput) Write(context.Context, *sdk.Delivery) error { return o.fault }

func (b *builder) checkDeadLetterReaders(pipelines []*Pipeline) {
	var names []string
	for _, p := range pipelines {
		names = append(names, p.Name)
	}
	for _, r := range b.links.readers {
		if !slices.Contains(names, r.of) {
			b.failLink(r.at, r.pipeline, "pipeline", fmt.Sprintf("this config has no pipeline %q; %s", r.of, settings.Suggest(r.of, names)))
		}
	}
}

// failLink reports a link that leads nowhere. It only warns of one in a Logstash config, whose pipelines are
// often checked one at a time.
func (b *builder) failLink(at place, p *Pipeline, key, message string) {
	if p.Logstash {
		b.warnings = append(b.warnings, at.Diagnose(at.label, key, message))
	} else {
		b.fail(at, key, "%s", message)
	}
}

// wayDown returns the names of the pipelines by which events get from one to another, or nil.
func wayDown(from, to *Pipeline, visited map[*Pipeline]bool) []string {
	if from == to {
		return []string{to.Name}
	}
	visited[to] = true
	for _, upstream := range to.Upstream {
		if visited[upstream] {
			continue
		}
		if way := wayDown(from, upstream, visited); way != nil {
			return append(way, to.Name)
		}
	}
	return nil
}

// passOnAcks keeps a promise of delivery from ending in another pipeline's memory: an input that such a
// pipeline feeds answers once it has delivered. It reports whether it changed one.
func (b *builder) passOnAcks() (changed bool) {
	for _, s := range b.links.senders {
		promises := s.pipeline.Durable() || slices.ContainsFunc(s.pipeline.Inputs, func(in *Input) bool { return in.Ack == "delivered" })
		for _, address := range s.output.Destinations {
			to, found := b.links.receivers[address]
			if promises && found && !to.choseAck && !to.pipeline.Durable() && to.input.Ack != "delivered" {
				to.input.Ack = "delivered"
				changed = true
			}
		}
	}
	return changed
}
