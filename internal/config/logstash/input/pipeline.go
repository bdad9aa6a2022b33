package input

import (
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/lang/field"
)

func pipeline(o *plugin.Options) Input {
	in := Input{Native: plugin.NewNative("pipeline")}
	o.Require("address")
	address := o.String("address", "")
	in.Name = "pipeline-" + address
	in.Set("address", "address", address)
	o.Value("codec") // which Logstash does not use either
	in.origin = func(recorded event.Value, to *origin) {
		restoreMetadata(recorded, to)
		to.writeMetadata("}")
	}
	return in
}

func deadLetterQueue(o *plugin.Options) Input {
	in := Input{Native: plugin.NewNative("dead_letters")}
	in.Set("pipeline", "pipeline_id", plugin.SafeName(o.String("pipeline_id", "main")))
	o.Ignore("the dead letters are this daemon's own, in its data folder; let Logstash empty any that it has left", "path", "sincedb_path")
	if !o.Bool("clean_consumed", true) {
		o.Note("clean_consumed", "is ignored: a dead letter is deleted once its event is safe")
	}
	if !o.Bool("commit_offsets", true) {
		o.Refuse("the input deletes what it has read; `pipeline dlq list` shows dead letters and leaves them", "commit_offsets")
	}
	o.Refuse(`drop the older ones by [@metadata][dead_letter_queue][entry_time] in a filter`, "start_timestamp")
	o.Value("codec") // which Logstash does not use either
	in.origin = func(recorded event.Value, to *origin) {
		letter := member(recorded, "dead_letter")
		restoreMetadata(recorded, to, "dead_letter", "dead_letter_queue")
		to.metadata = field.Separate(to.metadata)
		to.writeMetadata(`"dead_letter_queue":{"entry_time":?,"plugin_id":?,"plugin_type":?,"reason":?}}`,
			member(letter, "time"), member(letter, "output"), member(letter, "type"), member(letter, "reason"))
	}
	return in
}

// restoreMetadata writes the "@metadata" that events had in the pipeline before, without some members, and
// leaves it open.
func restoreMetadata(recorded event.Value, to *origin, without ...string) {
	to.writeMetadata("{")
	for key, value := range recorded.Members() {
		if string(key) == "input" {
			value = member(recorded, "came_from", "input")
		}
		if value.Exists() && string(key) != "came_from" && !slices.Contains(without, string(key)) {
			to.metadata = value.AppendJSON(field.AppendKey(to.metadata, key))
		}
	}
}
