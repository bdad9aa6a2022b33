// Package translate looks a field up in a dictionary.
package translate

import (
	"errors"
	"sync/atomic"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/edit/dictionary"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Field          event.Path      `toml:"field" required:"true" help:"The field to look up, as text. Of a list, the first element. An event without it is left alone."`
	Target         event.Path      `toml:"target" help:"The field that gets the translation. Default: the one that is looked up."`
	Dictionary     sdk.Table[any]  `toml:"dictionary" help:"The keys, each with a value of any type."`
	DictionaryFile sdk.FilePath    `toml:"dictionary_file" help:"Instead of dictionary, a .yaml, .json or .csv file of keys and values. It is read again on reload."`
	Regex          bool            `toml:"regex" help:"Whether the keys are regular expressions, of which the first that matches counts."`
	Fallback       *event.Template `toml:"fallback" help:"A template for the value to use when no key matches. Default: the event is left alone."`
	Override       bool            `toml:"override" help:"Whether a separate target is replaced if it exists."`
	Iterate        bool            `toml:"iterate" help:"Whether every element of a list is looked up, giving a list with null where no key matches."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_translatefailure" help:"The tags of an event whose target cannot be set."`
}

// Spec describes the translate filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("translate", "Looks a field up in a dictionary, given in the config or in a file.", build)
}

type filter struct {
	edit.Func
	config
	success    *edit.Success
	dictionary atomic.Pointer[dictionary.Dictionary]
}

func build(c config) (sdk.Filter, error) {
	if (len(c.Dictionary) == 0) == (c.DictionaryFile == "") {
		return nil, sdk.Invalid("dictionary", "give either this or dictionary_file")
	}
	if c.Target.IsZero() || c.Target.String() == c.Field.String() {
		c.Target = c.Field
		c.Override = true
	}
	success, err := c.Success()
	f := &filter{config: c, success: success}
	f.Func = f.apply
	return f, errors.Join(f.Reload(), err)
}

// Reload reads the file as it now is. After a fault the old dictionary stays.
func (f *filter) Reload() error {
	options := dictionary.Options{Regex: f.Regex}
	if f.DictionaryFile != "" {
		d, err := dictionary.Load(string(f.DictionaryFile), options)
		if err != nil {
			return sdk.Invalid("dictionary_file", "%w", err)
		}
		f.dictionary.Store(d)
		return nil
	}
	d := &dictionary.Dictionary{Options: options}
	for _, entry := range f.Dictionary {
		if err := d.AddAny(entry.Key, entry.Value); err != nil {
			return sdk.Invalid("dictionary."+entry.Key, "%w", err)
		}
	}
	d.Finish()
	f.dictionary.Store(d)
	return nil
}

// DataWarnings is for `pipeline check`, a start and a reload.
func (f *filter) DataWarnings() []error {
	return f.dictionary.Load().Warnings("dictionary_file", string(f.DictionaryFile))
}

// Assets implements sdk.AssetHolder.
func (f *filter) Assets() []sdk.Asset {
	d := f.dictionary.Load()
	if d == nil {
		return nil
	}
	const settingSize = 256 // an entry in the config, which is kept as it was parsed too
	inline := settingSize * len(f.Dictionary)
	return append(d.Assets(), sdk.Asset{Size: inline, Loading: inline})
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	v := e.Get(f.Field)
	if v.Kind() <= event.Null || !f.Override && e.Get(f.Target).Exists() {
		return
	}
	switch translation, fits := f.translate(e, v, s); {
	case fits && !translation.Exists():
	case fits && e.Set(f.Target, translation):
		f.success.Apply(e, s)
	case fits:
		edit.FailToSet(e, f.Target, f.TagOnFailure)
	default:
		e.Fail(func() string { return "the list of translations of " + f.Field.String() + " would be too large" }, f.TagOnFailure...)
	}
}

// translate returns Missing if no key fits, and false if a list of translations grows too large.
func (f *filter) translate(e *event.Event, v event.Value, s *edit.Scratch) (_ event.Value, fits bool) {
	const maxListSize = 1 << 20
	if v.Kind() != event.Array {
		return f.lookUp(e, v, s), true
	}
	s.List = s.List[:0]
	found := false
	for element := range v.Elements() {
		translation := f.lookUp(e, element, s)
		if !f.Iterate {
			return translation, true
		}
		s.List = edit.AppendElement(s.List, translation)
		if len(s.List) > maxListSize || !edit.Fits(e, s.List) {
			return event.Value{}, false
		}
		found = found || translation.Exists()
	}
	if !found {
		return event.Value{}, true
	}
	return s.EndList(), true
}

func (f *filter) lookUp(e *event.Event, key event.Value, s *edit.Scratch) event.Value {
	v := f.dictionary.Load().Find(key.Bytes(), &s.Matcher)
	if v.Exists() || f.Fallback == nil {
		return v
	}
	s.Text = f.Fallback.Append(s.Text[:0], e)
	return event.TextBytes(s.Text)
}
