package ruby_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/ruby"
	"github.com/pipeline/pipeline/internal/lang/ruby/rubytest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func TestCasesGiveWhatRubyGives(t *testing.T) {
	for _, c := range rubytest.Cases() {
		if got, err := rubytest.Evaluate(c.Code); err != nil || got != c.Want {
			t.Errorf("%s: %v\n got %s\nwant %s", c.Place, err, got, c.Want)
		}
	}
}

func TestWindowsLineEndsAndAByteOrderMarkChangeNothing(t *testing.T) {
	for _, c := range rubytest.Cases() {
		if strings.Count(c.Code, "\n") == 1 {
			continue
		}
		if got, err := rubytest.Evaluate(strings.ReplaceAll(c.Code, "\n", "\r\n")); err != nil || got != c.Want {
			t.Errorf("%s: %v\n got %s\nwant %s", c.Place, err, got, c.Want)
		}
	}
	p := ruby.NewProgram(ruby.DefaultLimits())
	p.Compile(ruby.Source{Text: "\uFEFFevent.cancel"}, "event")
	if faults := p.Check(); faults != nil {
		t.Error(faults)
	}
}

// FuzzScriptsEndWithoutAPanic runs each script as one for events, which can read no file.
func FuzzScriptsEndWithoutAPanic(f *testing.F) {
	for i, c := range rubytest.Cases() {
		if i%4 == 0 {
			f.Add(c.Code)
		}
	}
	f.Add(`e = event.clone; e.set("[a][0]", event.to_hash); event.get("@timestamp").time; new_event_block.call(e); event.tag("x")`)
	f.Fuzz(func(t *testing.T, code string) {
		p := ruby.NewProgram(ruby.Limits{Steps: 20_000, Bytes: 1 << 20, State: 1 << 20})
		script := p.Compile(ruby.Source{File: "fuzz", Line: 1, Text: code}, "event")
		p.Check()
		if p.Open(sdk.Env{}) != nil {
			return
		}
		defer p.Close()
		for range 2 {
			if err, ok := errors.AsType[*ruby.Error](script.Run(event.New())); ok && err.Class == "InternalError" {
				t.Fatal(err)
			}
		}
	})
}
