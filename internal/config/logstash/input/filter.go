package input

import (
	"bytes"
	"context"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Filter finishes the events of all of a pipeline's inputs.
type Filter struct {
	inputs map[string]*Input // by the native input's name
	first  *Input
	assets []sdk.Asset

	timestamp, version, eventType, message, tags, original, metadata event.Path
	// versionValue is held as JSON, which is set with a plain copy.
	versionValue event.Value
}

// NewFilter returns a filter with no inputs yet.
func NewFilter() *Filter {
	return &Filter{
		inputs:    map[string]*Input{},
		timestamp: event.PathOf("@timestamp"),
		version:   event.PathOf("@version"),
		eventType: event.PathOf("type"),
		message:   event.PathOf("message"),
		tags:      event.PathOf("tags"),
		original:  event.PathOf("event", "original"),
		metadata:  event.PathOf("@metadata"),

		versionValue: event.ParseJSON([]byte(`"1"`)),
	}
}

// Add says which plugin the native input of that name belongs to.
func (f *Filter) Add(name string, in *Input) {
	f.inputs[name] = in
	f.assets = append(f.assets, in.assets...)
	if f.first == nil {
		f.first = in
	}
}

// Note explains the filter wherever it is shown, since no config has it.
func (*Filter) Note() string { return "built in: applies the inputs' codecs and adds their fields" }

// Assets tells the memory plan of the inputs' patterns.
func (f *Filter) Assets() []sdk.Asset { return f.assets }

// Filter implements sdk.Filter.
func (f *Filter) Filter(ctx context.Context, events []*event.Event) error {
	r := &reading{Filter: f}
	return edit.Func(r.read).Filter(ctx, events)
}

// reading is the state of one call of the filter.
type reading struct {
	*Filter
	scratch *edit.Scratch

	// recorded is the last event's "@metadata" as it came. input and origin follow from it.
	recorded []byte
	input    *Input
	origin   origin

	// envelope is the JSON of an event whose message is being decoded, and whose fields the results get.
	envelope []byte
	// lastTag, unless empty, follows the input's own tags.
	lastTag string
	values  [][]byte
}

func (r *reading) read(e *event.Event, s *edit.Scratch) {
	r.scratch = s
	if recorded := e.MetadataJSON(); !bytes.Equal(recorded, r.recorded) {
		r.begin(recorded)
	}
	switch {
	case r.input == nil:
		r.addVersion(e)
	case !e.SetMetadataJSON(r.origin.metadata):
	case r.origin.codec != nil:
		r.origin.codec.decode(e, r)
	default:
		r.deliver(e)
	}
}

// begin starts a run of events. Those that name no input, such as dead letters that are filtered again,
// have been here before.
func (r *reading) begin(recorded []byte) {
	r.recorded = append(r.recorded[:0], recorded...)
	parsed := event.ParseJSON(r.recorded)
	name := member(parsed, "input")
	r.input = nil
	if name.Kind() != event.String {
		return
	}
	r.input = r.inputs[string(name.Bytes())]
	if r.input == nil && len(r.inputs) == 1 {
		r.input = r.first // a reload has renamed it
	}
	if r.input == nil {
		return
	}
	r.origin = origin{metadata: r.origin.metadata[:0], fields: r.origin.fields[:0], codec: r.input.codec}
	if r.input.origin != nil {
		r.input.origin(parsed, &r.origin)
	}
}

// deliver does the steps that follow the codec. It reports false, having done only some, if the sender's
// fields are in the way of a strict origin's.
func (r *reading) deliver(e *event.Event) bool {
	if r.envelope != nil {
		r.addEnvelope(e)
	}
	if !r.origin.setFields(e) {
		return false
	}
	in := r.input
	r.addVersion(e)
	if in.eventType != "" && !e.Get(r.eventType).Exists() {
		e.Set(r.eventType, event.Text(in.eventType))
	}
	in.success.Apply(e, r.scratch)
	if r.lastTag != "" {
		e.Tag(r.lastTag)
	}
	if in.finish != nil {
		in.finish(e, r.scratch)
	}
	return true
}

func (r *reading) addVersion(e *event.Event) {
	if !e.Get(r.version).Exists() {
		e.Set(r.version, r.versionValue)
	}
}

// addEnvelope lays the envelope's fields over the event's, but for its message. Both keep their tags.
func (r *reading) addEnvelope(e *event.Event) {
	message := e.Message()
	tags := e.Get(r.tags)
	timestamp, _, ok := e.MergeJSON(r.envelope)
	if !ok {
		return
	}
	if timestamp.Exists() {
		r.setTimestamp(e, timestamp)
	}
	if !e.Set(r.message, message) {
		e.Remove(r.message)
	}
	for tag := range tags.Elements() {
		e.Tag(tag.String())
	}
}

// addOriginal keeps the text that an event came from, unless its sender has.
func (r *reading) addOriginal(e *event.Event, text []byte) {
	if !e.Get(r.original).Exists() {
		e.Set(r.original, event.TextBytes(text))
	}
}
