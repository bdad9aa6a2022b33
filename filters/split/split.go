// Package split makes an event of each element of a list, or each piece of a text.
package split

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Field      event.Path `toml:"field" default:"message" help:"The field to split: a list, or text."`
	Terminator string     `toml:"terminator" default:"\n" help:"What text is split at."`
	Target     event.Path `toml:"target" help:"The field that gets each piece. Default: the one that is split."`
	MaxSize    sdk.Size   `toml:"max_size" default:"4MiB" min:"1KiB" max:"256MiB" help:"The most that one event may grow to. Past it the event stays whole, tagged _split_too_large."`
	MaxGrowth  int        `toml:"max_growth" default:"128" min:"1" max:"1000000" help:"The most that one event may grow to, as a multiple of its size."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_split_type_failure" help:"The tags of an event whose field is neither a list nor text, or whose target cannot be set."`
}

// Spec describes the split filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("split", "Replaces an event by a copy for each element of a list, or each piece of a text.", build)
}

type filter struct {
	config
	success    *edit.Success
	terminator []byte
	keepsWhole bool // every copy still has the field that was split
}

func build(c config) (sdk.Filter, error) {
	success, err := c.Success()
	if c.Terminator == "" {
		err = errors.Join(err, sdk.Invalid("terminator", "cannot be empty"))
	}
	if c.Target.IsZero() {
		c.Target = c.Field
	}
	keepsWhole := edit.IndexOf(append([]event.Path{c.Target}, c.Remove...), c.Field) < 0
	f := &filter{c, success, []byte(c.Terminator), keepsWhole}
	return edit.Func(f.apply), err
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	switch v := e.Get(f.Field); {
	case v.Kind() != event.Array && v.Kind() != event.String:
		e.Fail(func() string {
			return fmt.Sprintf("%s is %s, and only a list or text can be split", f.Field, edit.Describe(v))
		}, f.TagOnFailure...)
	case v.Kind() == event.String && !bytes.Contains(v.Bytes(), f.terminator):
	case !f.collect(e, v, s):
		e.Fail(func() string {
			return fmt.Sprintf("the events made of %s would pass max_size = %v or max_growth = %d", f.Field, f.MaxSize, f.MaxGrowth)
		}, "_split_too_large")
	case len(s.Values) == 0: // the event stays, since dropping it would lose its other fields
	case !f.multiply(e, s.Values, s):
		edit.FailToSet(e, f.Target, f.TagOnFailure)
	}
}

// multiply gives the first piece to e and the others to copies. It changes e last, so that e is still
// whole if the copies turn out to have no room. It reports false if the target cannot be set.
func (f *filter) multiply(e *event.Event, pieces []event.Value, s *edit.Scratch) bool {
	var second *event.Event
	if len(pieces) > 1 {
		if !e.Reserve(len(pieces) * e.CloneSize()) {
			return true
		}
		// The others are copied from this one, in which the way to the target is open.
		second = e.Clone()
		if !f.give(e, second, pieces[1]) {
			second.Drop()
			return refused(e)
		}
	}
	for i := 2; i < len(pieces); i++ {
		c := e.Insert(second)
		if !f.give(e, c, pieces[i]) {
			return true
		}
		f.success.Apply(c, s)
	}
	if !f.give(e, e, pieces[0]) {
		return refused(e)
	}
	if second != nil {
		f.success.Apply(second, s)
	}
	f.success.Apply(e, s)
	return true
}

// give sets the target of e or of one of its copies. If that has no room, no copy is kept.
func (f *filter) give(e, to *event.Event, piece event.Value) bool {
	if to.Set(f.Target, piece) {
		return true
	}
	if refused(to) {
		e.Reserve(e.Room() + 1) // a refusal discards them
	}
	return false
}

// refused reports whether an event has run out of room, for which it has been tagged.
func refused(e *event.Event) bool { return !e.Reserve(0) }

// collect leaves the pieces that are not empty in s.Values, unless their events would be too large.
func (f *filter) collect(e *event.Event, v event.Value, s *edit.Scratch) bool {
	const eventOverhead = 256 // what a copy takes in memory beyond its fields
	size := e.PackedSize()
	room, each := min(int(f.MaxSize), f.MaxGrowth*(size+eventOverhead)), size
	if !f.keepsWhole {
		each = max(size-v.JSONSize(), 0)
	}
	mostPieces := e.Room()/e.CloneSize() + 2 // so many are sure to be refused
	s.Values = s.Values[:0]
	take := func(piece event.Value) bool {
		if text := piece.Bytes(); piece.Kind() != event.Null && len(text) > 0 {
			room -= each + eventOverhead + len(text)
			if len(s.Values) < mostPieces {
				s.Values = append(s.Values, piece)
			}
		}
		return room >= 0
	}
	if v.Kind() == event.Array {
		v.Elements()(take)
	} else {
		bytes.SplitSeq(v.Bytes(), f.terminator)(func(text []byte) bool { return take(event.TextBytes(text)) })
	}
	return room >= 0
}
