package filter

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/internal/lang/ruby"
)

func rubyFilter(o *plugin.Options) plugin.Filter {
	limits := ruby.DefaultLimits()
	settings := map[string]any{
		"tag_on_exception":           o.String("tag_on_exception", "_rubyexception"),
		"tag_with_exception_message": o.Bool("tag_with_exception_message", false),
		"max_steps":                  int64(o.Int("max_steps", limits.Steps)),
		"max_bytes":                  o.Bytes("max_bytes", int64(limits.Bytes)),
		"max_state":                  o.Bytes("max_state", int64(limits.State)),
	}
	init, code, path := rubySource(o, "init"), rubySource(o, "code"), o.File("path")
	params := event.ParseJSON(appendScriptParam(nil, syntax.Value{Kind: syntax.Hash, Entries: o.Hash("script_params")}))
	program := ruby.NewProgram(limits)
	switch {
	case o.Has("code") == o.Has("path"):
		o.Fail("", "needs exactly one of code and path")
	case o.Has("code"):
		settings["init"] = init.Text
		settings["code"] = code.Text + "\n" // which is not empty
		program.CompileInit(init)
		program.Compile(code, "event")
	default:
		if o.Has("init") {
			o.Note("init", "is ignored beside path, as in Logstash")
		}
		settings["path"] = path
		// A file that cannot be read is reported as missing, or else by the native filter.
		if source, err := ruby.ReadSource(path); err == nil {
			program.CompileFile(source, params)
		}
	}
	checkRuby(o, program)
	return plugin.Filter{Native: plugin.Native{Type: "ruby", Settings: settings, Adjust: func(decoded any) {
		if native, ok := decoded.(interface{ UseLogstash(event.Value) }); ok {
			native.UseLogstash(params)
		}
	}}}
}

// rubySource reads an option that holds Ruby.
func rubySource(o *plugin.Options, name string) ruby.Source {
	at := o.Position(name)
	return ruby.Source{File: at.File, Line: at.Line, Text: o.String(name, "")}
}

// checkRuby reports a program's faults by line. A config that is only tried may use what is not supported,
// and the events that reach it are tagged.
func checkRuby(o *plugin.Options, program *ruby.Program) {
	for _, fault := range program.Check() {
		at := config.Position{File: fault.File, Line: fault.Line}
		if fault.Severity == ruby.Doubtful || fault.Severity == ruby.Unsupported && o.Trying {
			o.Context.Note(at, "%s filter: %s", o.Name, fault.Message)
		} else {
			o.FailAt(at, "", "%s", fault.Message)
		}
	}
}

func appendScriptParam(dst []byte, v syntax.Value) []byte {
	switch v.Kind {
	case syntax.Number:
		return append(dst, v.Text...)
	case syntax.List:
		dst = append(dst, '[')
		for _, item := range v.Items {
			dst = appendScriptParam(field.Separate(dst), item)
		}
		return append(dst, ']')
	case syntax.Hash:
		dst = append(dst, '{')
		for _, entry := range v.Entries {
			dst = appendScriptParam(field.AppendKey(dst, []byte(entry.Key)), entry.Value)
		}
		return append(dst, '}')
	}
	return event.Text(v.String()).AppendJSON(dst)
}
