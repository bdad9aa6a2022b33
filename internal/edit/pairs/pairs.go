// Package pairs cleans and gathers the keys and values that a kv filter has found.
package pairs

import (
	"bytes"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
)

// Characters is a set of characters.
type Characters struct {
	ascii   [utf8.RuneSelf]bool
	matches func(character string) bool
}

// NewCharacters returns the set that a function accepts, which must be safe for concurrent use.
func NewCharacters(matches func(character string) bool) *Characters {
	c := &Characters{matches: matches}
	for r := range c.ascii {
		c.ascii[r] = matches(string(rune(r)))
	}
	return c
}

func (c *Characters) has(r rune) bool {
	if r < utf8.RuneSelf {
		return c.ascii[r]
	}
	return c.matches(string(r))
}

// Cleaner trims characters from a text, removes others, and then changes its case. A set may be nil.
type Cleaner struct {
	Trim, Remove *Characters
	Case         edit.Case
}

// Clean appends to s.Text what it has to change.
func (c *Cleaner) Clean(text []byte, s *edit.Scratch) []byte {
	if c.Trim != nil {
		text = bytes.TrimFunc(text, c.Trim.has)
	}
	if start := len(s.Text); c.Remove != nil {
		for piece := range bytes.FieldsFuncSeq(text, c.Remove.has) {
			s.Text = append(s.Text, piece...)
		}
		text = s.Text[start:]
	}
	if start := len(s.Text); c.Case != "" {
		s.Text = c.Case.Append(s.Text, text)
		text = s.Text[start:]
	}
	return text
}

// Has reports whether a key is among pairs, which are keys and values in turn.
func Has(pairs []event.Value, key string) bool {
	for i := 0; i < len(pairs); i += 2 {
		if string(pairs[i].Bytes()) == key {
			return true
		}
	}
	return false
}

// Grouped yields each key where it first occurs, with its value, or the list of them if it repeats. With
// distinct, a list has no value twice. It uses s.Order and s.List.
func Grouped(pairs []event.Value, distinct bool, s *edit.Scratch) iter.Seq2[[]byte, event.Value] {
	return func(yield func([]byte, event.Value) bool) { group(pairs, distinct, s, yield) }
}

func group(pairs []event.Value, distinct bool, s *edit.Scratch, yield func([]byte, event.Value) bool) {
	s.Order = s.Order[:0]
	for i := 0; i < len(pairs); i += 2 {
		s.Order = append(s.Order, i)
	}
	byKey := func(a, b int) int { return bytes.Compare(pairs[a].Bytes(), pairs[b].Bytes()) }
	slices.SortStableFunc(s.Order, byKey)
	for i := 0; i < len(pairs); i += 2 {
		first, _ := slices.BinarySearchFunc(s.Order, i, byKey)
		if s.Order[first] != i {
			continue
		}
		end := first + 1
		for end < len(s.Order) && byKey(i, s.Order[end]) == 0 {
			end++
		}
		if !yield(pairs[i].Bytes(), gather(pairs, s.Order[first:end], distinct, s)) {
			return
		}
	}
}

// gather returns the value of a key's one pair, or the list of them all.
func gather(pairs []event.Value, keys []int, distinct bool, s *edit.Scratch) event.Value {
	if len(keys) == 1 {
		return pairs[keys[0]+1]
	}
	s.List = s.List[:0]
	kept := 0
	for n, i := range keys {
		v := pairs[i+1]
		same := func(j int) bool { return bytes.Equal(pairs[j+1].Bytes(), v.Bytes()) }
		if !distinct || !slices.ContainsFunc(keys[:n], same) {
			s.List = edit.AppendElement(s.List, v)
			kept++
		}
	}
	if kept == 1 {
		return pairs[keys[0]+1]
	}
	return s.EndList()
}
