package toml

import (
	"cmp"
	"fmt"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// LogstashSettings are the keys of a pipeline that is written as a Logstash config.
type LogstashSettings struct {
	Logstash sdk.FilePath `toml:"logstash" help:"A Logstash config to take the inputs, filters and outputs from: a file, a folder or a glob. Relative paths in it start from this file's folder."`
	ECS      string       `toml:"ecs_compatibility" default:"v8" enum:"v8,v1,disabled" help:"With logstash, whether its plugins use the names of the Elastic Common Schema."`
}

// logstash gives a pipeline the components of the Logstash config that it names.
func (r *reader) logstash(s section, p *config.PipelineNode) {
	for _, key := range []string{"input", "filter", "output"} {
		if s.values[key] != nil {
			r.fail(s, key, "cannot be used with `logstash`, which gives the pipeline all its components")
		}
	}
	var keys LogstashSettings
	values := map[string]any{"logstash": s.values["logstash"]}
	if mode := s.values["ecs_compatibility"]; mode != nil {
		values["ecs_compatibility"] = mode
	}
	err := settings.Decode(values, &keys, settings.Options{Dir: r.dir})
	if err == nil {
		source := logstash.Pipeline{Name: fmt.Sprint(s.values["name"]), Path: string(keys.Logstash), Dir: r.dir, ECS: keys.ECS}
		purpose := logstash.Running
		if r.filtersOnly {
			purpose = logstash.Trying
		}
		err = source.Read(purpose, p, &r.tree)
	}
	for _, fault := range settings.Errors(err) {
		r.fail(s, cmp.Or(fault.Key, "logstash"), fault.Err.Error())
	}
}
