package filter

import (
	"time"

	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/lang/ruby"
)

func aggregateFilter(o *plugin.Options) plugin.Filter {
	o.Require("task_id", "code")
	m := newMapping(o)
	m.Set("task_id", "task_id", o.NativeTemplate("task_id", ""))
	m.Set("map_action", "map_action", o.Enum("map_action", "", "create", "update", "create_or_update"))
	m.flags("end_of_task", "push_map_as_event_on_timeout", "push_previous_map_as_event")
	for _, option := range []string{"timeout", "inactivity_timeout"} {
		if limit := o.Duration(option, time.Second, 0); o.Has(option) {
			m.Set(option, option, limit.String())
		}
	}
	m.field("timeout_timestamp_field", "timeout_timestamp_field", "")
	m.field("timeout_task_id_field", "timeout_task_id_field", "")
	m.strings("timeout_tags", "timeout_tags")
	m.Set("maps_path", "aggregate_maps_path", o.Abs(o.String("aggregate_maps_path", "")))
	o.Ignore("the maps are limited by memory, and pipeline_aggregate_maps counts them", "map_count_warning_threshold")

	code, timeoutCode := rubySource(o, "code"), rubySource(o, "timeout_code")
	m.Set("code", "code", code.Text+"\n") // which is not empty
	m.Set("timeout_code", "timeout_code", timeoutCode.Text)
	program := ruby.NewProgram(ruby.DefaultLimits())
	program.Compile(code, "event", "map", "map_meta")
	program.Compile(timeoutCode, "event")
	checkRuby(o, program)
	return m.filter()
}
