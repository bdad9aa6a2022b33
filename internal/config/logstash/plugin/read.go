package plugin

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// single returns an option that takes one value. A list of one stands for its item.
func (o *Options) single(name string) (syntax.Value, bool) {
	v, given := o.Value(name)
	items := v.Elements()
	if !given || len(items) == 0 {
		return syntax.Value{}, false
	}
	if len(items) > 1 || items[0].Kind == syntax.Hash {
		o.Fail(name, "takes one value: write it once, and not as a list or a hash")
		return syntax.Value{}, false
	}
	return items[0], true
}

// String reads text. A number stands for its digits.
func (o *Options) String(name, fallback string) string {
	if v, given := o.single(name); given {
		return v.String()
	}
	return fallback
}

// Enum reads one of the choices.
func (o *Options) Enum(name, fallback string, choices ...string) string {
	text := o.String(name, fallback)
	if text != fallback && !slices.Contains(choices, text) {
		o.Fail(name, "%q is not one of %s", text, strings.Join(choices, ", "))
		return fallback
	}
	return text
}

// Bool reads true or false, quoted or not.
func (o *Options) Bool(name string, fallback bool) bool {
	return o.Enum(name, strconv.FormatBool(fallback), "true", "false") == "true"
}

// Float reads a number, quoted or not.
func (o *Options) Float(name string, fallback float64) float64 {
	v, given := o.single(name)
	if !given {
		return fallback
	}
	f, err := strconv.ParseFloat(strings.TrimSpace(v.Text), 64)
	if err != nil || !(math.Abs(f) < math.MaxInt64) {
		o.Fail(name, "must be a number, not %q", v)
		return fallback
	}
	return f
}

// Int reads a number, and drops its fraction.
func (o *Options) Int(name string, fallback int) int { return int(o.Float(name, float64(fallback))) }

// Duration reads a number of units, or a number with a unit of its own, such as "250 ms" or "1 hour".
func (o *Options) Duration(name string, unit, fallback time.Duration) time.Duration {
	v, given := o.single(name)
	if !given {
		return fallback
	}
	text := strings.ToLower(strings.TrimSpace(v.Text))
	digits := strings.TrimRight(text, "abcdefghijklmnopqrstuvwxyz ")
	switch strings.TrimSpace(text[len(digits):]) {
	case "":
	case "us", "usec", "usecs":
		unit = time.Microsecond
	case "ms", "msec", "msecs":
		unit = time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		unit = time.Second
	case "m", "min", "mins", "minute", "minutes":
		unit = time.Minute
	case "h", "hour", "hours":
		unit = time.Hour
	case "d", "day", "days":
		unit = 24 * time.Hour
	case "w", "week", "weeks":
		unit = 7 * 24 * time.Hour
	default:
		digits = ""
	}
	n, err := strconv.ParseFloat(digits, 64)
	if err != nil || !(math.Abs(n*float64(unit)) < math.MaxInt64) {
		o.Fail(name, `%q is not a duration: write a number, or one with a unit, such as "5 s"`, v)
		return fallback
	}
	return time.Duration(n * float64(unit))
}

// Bytes reads a size, such as 1024 or "10 MiB".
func (o *Options) Bytes(name string, fallback int64) int64 {
	var size sdk.Size
	if err := size.UnmarshalText([]byte(o.String(name, strconv.FormatInt(fallback, 10)))); err != nil {
		o.Fail(name, "%v", err)
		return fallback
	}
	return int64(size)
}

// List reads a list. One value stands for a list of it.
func (o *Options) List(name string) []syntax.Value {
	if v, given := o.Value(name); given {
		return v.Elements()
	}
	return nil
}

// Strings reads a list of text. It is empty, and not the fallback, for [].
func (o *Options) Strings(name string, fallback ...string) []string {
	v, given := o.Value(name)
	if !given {
		return fallback
	}
	texts := []string{}
	for _, item := range v.Elements() {
		texts = append(texts, item.String())
	}
	return texts
}

// Hash reads a hash, in the order that Logstash runs its entries. A list of keys and values in turn
// stands for one, and there a key that repeats gets a list of its values.
func (o *Options) Hash(name string) []syntax.Entry {
	items := o.List(name)
	if len(items) == 1 && items[0].Kind == syntax.Hash {
		return inRunOrder(items[0].Entries)
	}
	if len(items)%2 != 0 || slices.ContainsFunc(items, func(v syntax.Value) bool { return v.Kind == syntax.Hash }) {
		o.Fail(name, `must be a hash, such as { "key" => "value" }, or a list of keys and values in pairs`)
		return nil
	}
	var entries []syntax.Entry
	index := map[string]int{}
	for pair := range slices.Chunk(items, 2) {
		key := pair[0].String()
		i, repeated := index[key]
		if !repeated {
			index[key] = len(entries)
			entries = append(entries, syntax.Entry{Position: pair[0].Position, Key: key, Value: pair[1]})
			continue
		}
		old := &entries[i].Value
		*old = syntax.Value{Position: old.Position, Kind: syntax.List, Items: append(slices.Clip(old.Elements()), pair[1])}
	}
	return entries
}

// Field reads a field reference. It is zero if the option and the fallback are empty.
func (o *Options) Field(name, fallback string) field.Ref {
	text := o.String(name, fallback)
	if text == "" {
		return field.Ref{}
	}
	return o.ParseField(name, text)
}

// Fields reads a list of field references.
func (o *Options) Fields(name string, fallback ...string) []field.Ref {
	var refs []field.Ref
	for _, text := range o.Strings(name, fallback...) {
		refs = append(refs, o.ParseField(name, text))
	}
	return refs
}

// Template reads text in the sprintf format.
func (o *Options) Template(name, fallback string) field.Template {
	return o.ParseTemplate(name, o.String(name, fallback))
}

// Templates reads a list of them.
func (o *Options) Templates(name string) []field.Template {
	var templates []field.Template
	for _, text := range o.Strings(name) {
		templates = append(templates, o.ParseTemplate(name, text))
	}
	return templates
}

// NativeTemplate reads text in the sprintf format, and spells it for a native component's setting.
func (o *Options) NativeTemplate(name, fallback string) string {
	text, err := o.Template(name, fallback).Native()
	o.Check(name, err)
	return text
}

// ParseField reads a field reference that is part of an option.
func (o *Options) ParseField(name, text string) field.Ref {
	ref, err := field.Parse(text)
	o.Check(name, err)
	return ref
}

// ParseTemplate reads a template that is part of an option.
func (o *Options) ParseTemplate(name, text string) field.Template {
	template, err := field.ParseTemplate(text)
	o.Check(name, err)
	return template
}

// ParseName reads a field reference that is part of an option, and may be a template.
func (o *Options) ParseName(name, text string) field.Name {
	parsed, err := field.ParseName(text)
	o.Check(name, err)
	return parsed
}

// Check records err, if there is one, as a fault in an option.
func (o *Options) Check(name string, err error) {
	if err != nil {
		o.Fail(name, "%v", err)
	}
}

// File reads the path of a file or a folder that must exist. It is absolute, or empty if not given.
func (o *Options) File(name string) string {
	path := o.Abs(o.String(name, ""))
	if path != "" {
		o.CheckExists(name, path)
	}
	return path
}

// CheckExists calls [Options.Absent] if there is nothing at a path that an option names.
func (o *Options) CheckExists(name, path string) {
	if _, err := os.Stat(path); err != nil {
		o.Absent(name, "%v", err)
	}
}

// Abs makes a path from the config absolute. An empty one stays empty.
func (o *Options) Abs(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(o.Dir, path)
}

// PatternFolders reads patterns_dir. Logstash passes over a path that leads nowhere, and the patterns may not
// need it. But if the config is only being assessed, they may be on another machine.
func (o *Options) PatternFolders() []string {
	var folders []string
	for _, folder := range o.Strings("patterns_dir") {
		folder = o.Abs(folder)
		folders = append(folders, folder)
		switch _, err := os.Stat(folder); {
		case err == nil || strings.ContainsAny(folder, "*?[{"):
		case o.Assessing:
			o.Absent("patterns_dir", "%v", err)
		default:
			o.Note("patterns_dir", "%v", err)
		}
	}
	return folders
}
