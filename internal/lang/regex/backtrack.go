package regex

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// ErrTimeout ends a search that needs backtracking and runs out of time or memory.
var ErrTimeout = errors.New("the regular expression took too much time or memory to match")

const (
	defaultTimeout = time.Second
	// maxBacktrackText and maxBacktrackStack bound a search's memory. It takes 4 bytes for a character,
	// and 8 for an entry of the stack.
	maxBacktrackText  = 1 << 20
	maxBacktrackStack = 200_000
)

// backtracker matches what the linear engine cannot.
type backtracker struct {
	engine *regexp2.Regexp
	groups int // with group 0. If the engine has one more, that marks \K.
	size   int
}

func newBacktracker(tree *node, groups int, timeout time.Duration) (*backtracker, error) {
	w := dotNetWriter{keep: groups}
	// Mentioning every group keeps their numbers dense, should one have been optimised away.
	for number := 1; number < groups; number++ {
		w.printf("(?<%d>){0}", number)
	}
	w.write(tree)
	if len(w.text) > 4*maxSource {
		return nil, errors.New("it is too large: split it")
	}
	engine, err := regexp2.Compile(string(w.text),
		regexp2.OptionMaxBacktrackingStackSize(maxBacktrackStack), regexp2.OptionMaxCachedReplacerDataEntries(0))
	if err != nil {
		return nil, fmt.Errorf("%.100s", err.Error()) // the rest quotes the translation
	}
	engine.MatchTimeout = cmp.Or(timeout, defaultTimeout)
	return &backtracker{engine: engine, groups: groups, size: 4<<10 + 12*len(w.text)}, nil
}

// decodedText is a text as the backtracking engine reads it.
type decodedText struct {
	runes []rune
	valid bool
	// index and offset are one place in the text, in characters and in bytes. Others are found from it.
	index, offset int
}

func (d *decodedText) decode(text []byte) {
	const keptRunes = 16 << 10
	if cap(d.runes) > max(keptRunes, 2*len(text)) {
		d.runes = nil
	}
	*d = decodedText{runes: slices.Grow(d.runes[:0], len(text)), valid: true}
	for _, r := range string(text) {
		d.runes = append(d.runes, r)
	}
}

func (d *decodedText) forward(text []byte) {
	_, width := utf8.DecodeRune(text[d.offset:])
	d.index++
	d.offset += width
}

func (d *decodedText) back(text []byte) {
	_, width := utf8.DecodeLastRune(text[:d.offset])
	d.index--
	d.offset -= width
}

func (d *decodedText) indexOf(text []byte, offset int) int {
	if len(d.runes) == len(text) {
		return offset
	}
	for d.offset > offset {
		d.back(text)
	}
	for d.offset < offset {
		d.forward(text)
	}
	return d.index
}

func (d *decodedText) offsetOf(text []byte, index int) int {
	if len(d.runes) == len(text) {
		return index
	}
	for d.index > index {
		d.back(text)
	}
	for d.index < index {
		d.forward(text)
	}
	return d.offset
}

func (m *Matcher) backtrack(b *backtracker, text []byte, from int) (found []int, err error) {
	if len(text) > maxBacktrackText {
		return nil, ErrTimeout
	}
	d := &m.decoded
	if !d.valid {
		d.decode(text)
	}
	err = b.engine.FindRunesMatches(d.runes, d.indexOf(text, from), func(match regexp2.MatchView) bool {
		found = m.resetCaptures(b.groups)
		for group := range b.groups {
			if start, length, ok := match.GroupRange(group); ok {
				found[2*group] = d.offsetOf(text, start)
				found[2*group+1] = d.offsetOf(text, start+length)
			}
		}
		if kept, _, ok := match.GroupRange(b.groups); ok {
			found[0] = min(max(d.offsetOf(text, kept), from), found[1])
		}
		return false
	})
	if err != nil {
		return nil, ErrTimeout
	}
	return found, nil
}
