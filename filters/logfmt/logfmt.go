// Package logfmt parses lines such as level=info msg="it works".
package logfmt

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// maxDepth bounds the objects that the dots in one key can make.
const maxDepth = 32

type config struct {
	Field  event.Path `toml:"field" default:"message" help:"The field that holds the line. An event without it is left alone."`
	Target event.Path `toml:"target" help:"The object that gets the pairs. Default: they become fields of the event."`
	Nested bool       `toml:"nested" help:"Whether the key a.b becomes the member b of an object a."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_logfmtfailure" help:"The tags of an event whose line has no pair or too many, or has one that cannot be set."`
	compat.Logstash

	clearsField bool
}

// ClearField has a line that was parsed replaced by null, as Logstash's remove_source does.
func (c *config) ClearField() { c.clearsField = true }

// Spec describes the logfmt filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("logfmt", "Parses key=value pairs with quotes and escapes, as Go's loggers, Heroku and Grafana write them.", build)
}

type filter struct {
	config
	success *edit.Success
}

func build(c config) (sdk.Filter, error) {
	success, err := c.Success()
	return edit.Func((&filter{c, success}).apply), err
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	line := e.Get(f.Field)
	if line.Kind() <= event.Null || !edit.Fits(e, line.Bytes()) {
		return
	}
	if line.Kind() != event.String || !cut(line.Bytes(), f.FollowsLogstash(), s) || !edit.Reserve(e, s.Values...) {
		e.Fail(func() string { return f.whyNotCut(line) }, f.TagOnFailure...)
		return
	}
	if f.FollowsLogstash() && !f.prepareAsLogstash(e, s) {
		return
	}
	all := true
	for i := 0; i < len(s.Values); i += 2 {
		all = f.set(e, s.Values[i].Bytes(), s.Values[i+1]) && all
	}
	if !all {
		e.Fail(func() string { return edit.WhyNotFilled(e, f.Target) }, f.TagOnFailure...)
		return
	}
	if f.clearsField {
		e.Set(f.Field, event.Nil())
	}
	f.success.Apply(e, s)
}

func (f *filter) whyNotCut(line event.Value) string {
	if line.Kind() != event.String {
		return fmt.Sprintf("%s is %s, not text", f.Field, edit.Describe(line))
	}
	return fmt.Sprintf("%s has no key=value pair, or more than %d keys: %s", f.Field, edit.MaxFields, edit.Describe(line))
}

func (f *filter) set(e *event.Event, key []byte, v event.Value) bool {
	dot := bytes.LastIndexByte(key, '.')
	if !f.Nested || dot <= 0 || dot == len(key)-1 || key[0] == '@' || bytes.Count(key, []byte(".")) > maxDepth {
		return edit.SetSent(e, f.Target, key, v)
	}
	parent := f.Target.Child(strings.Split(string(key[:dot]), ".")...)
	return e.SetMember(parent, key[dot+1:], v) || e.SetMember(f.Target, key, v)
}

// prepareAsLogstash reports whether the pairs have a level, without which Logstash's plugin does nothing.
// If so it empties the target.
func (f *filter) prepareAsLogstash(e *event.Event, s *edit.Scratch) bool {
	hasLevel := false
	for i := 0; i < len(s.Values); i += 2 {
		switch v := s.Values[i+1]; string(s.Values[i].Bytes()) {
		case "level":
			hasLevel = v.Kind() == event.String && len(v.Bytes()) > 0
		case "stacktrace":
			s.Values[i+1] = event.Text(inspectFrames(v.String()))
		}
	}
	return hasLevel && e.Set(f.Target, event.ParseJSON([]byte("{}")))
}

// inspectFrames spells the frames of "a,b" or "[a][b]" as Ruby spells a list.
func inspectFrames(trace string) string {
	separator := ","
	if strings.HasPrefix(trace, "[") {
		trace = strings.TrimSuffix(trace[1:], "]")
		separator = "]["
	}
	var frames []string
	for _, frame := range strings.SplitN(trace, separator, edit.MaxFields) {
		frames = append(frames, string(event.Text(frame).AppendJSON(nil)))
	}
	return "[" + strings.Join(frames, ", ") + "]"
}
