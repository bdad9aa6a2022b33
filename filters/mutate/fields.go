package mutate

import (
	"bytes"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/expression"
)

func rename(from, to event.Path) operation {
	return func(e *event.Event, _ *edit.Scratch) bool {
		v := e.Get(from)
		if !v.Exists() {
			return true
		}
		if !edit.Reserve(e, v) {
			return false
		}
		// Removing comes first, so that host can become host.name.
		removed := e.Remove(from)
		if e.Set(to, v) {
			return true
		}
		if removed {
			e.Set(from, v)
		}
		return false
	}
}

func copyTo(from, to event.Path) operation {
	return func(e *event.Event, _ *edit.Scratch) bool {
		v := e.Get(from)
		return v.Kind() <= event.Null || e.Set(to, v)
	}
}

func compute(path event.Path, x expression.Expression) operation {
	return func(e *event.Event, _ *edit.Scratch) bool {
		v, err := x.Eval(e)
		return err == nil && (v.Kind() == event.Null || e.Set(path, v))
	}
}

func appendStripped(dst, text []byte) []byte {
	return append(dst, bytes.Trim(text, " \t\n\v\f\r\x00")...)
}

// split works as Ruby's does: it leaves out empty pieces at the end.
func split(path event.Path, separator string) operation {
	cut := []byte(separator)
	return func(e *event.Event, s *edit.Scratch) bool {
		v := e.Get(path)
		if v.Kind() != event.String {
			return true
		}
		s.List = s.List[:0]
		if separator == " " {
			for piece := range bytes.FieldsSeq(v.Bytes()) {
				s.List = edit.AppendElement(s.List, event.TextBytes(piece))
				if !edit.Fits(e, s.List) {
					return false
				}
			}
			return e.Set(path, s.EndList())
		}
		end := 0
		for piece := range bytes.SplitSeq(v.Bytes(), cut) {
			s.List = edit.AppendElement(s.List, event.TextBytes(piece))
			if !edit.Fits(e, s.List) {
				return false
			}
			if len(piece) > 0 {
				end = len(s.List)
			}
		}
		s.List = s.List[:end]
		return e.Set(path, s.EndList())
	}
}

func join(path event.Path, separator string) operation {
	return func(e *event.Event, s *edit.Scratch) bool {
		v := e.Get(path)
		if v.Kind() != event.Array {
			return true
		}
		s.Text = s.Text[:0]
		between := ""
		for element := range v.Elements() {
			s.Text = append(s.Text, between...)
			between = separator
			if element.Kind() != event.Null {
				s.Text = append(s.Text, element.Bytes()...)
			}
			if !edit.Fits(e, s.Text) {
				return false
			}
		}
		return e.Set(path, event.TextBytes(s.Text))
	}
}

func merge(path event.Path, sources []event.Path) operation {
	return func(e *event.Event, s *edit.Scratch) bool {
		for _, source := range sources {
			if !mergeValue(e, path, e.Get(source), s) {
				return false
			}
		}
		return true
	}
}

func mergeValue(e *event.Event, path event.Path, added event.Value, s *edit.Scratch) bool {
	old := e.Get(path)
	switch {
	case added.Kind() <= event.Null:
		return true
	case added.Kind() != event.Object && old.Kind() != event.Object:
		s.List = edit.AppendElements(edit.AppendElements(s.List[:0], old), added)
		return e.Set(path, s.EndList())
	}
	for key, member := range added.Members() {
		if !e.SetMember(path, key, member) {
			return false
		}
	}
	return added.Kind() == event.Object
}
