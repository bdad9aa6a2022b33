// Package dictionary holds the tables of the translate filter, and reads them from files.
package dictionary

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"iter"
	"sync"

	"golang.org/x/text/unicode/norm"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/regex"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Dialect says how keys and files are read.
type Dialect uint8

const (
	// Native is that of a TOML config.
	Native Dialect = iota
	// Logstash has Ruby's regular expressions, CSV without padding, and the types of YAML 1.1.
	Logstash
	// LogstashStreaming is Logstash with the fewer YAML types of its streaming loader.
	LogstashStreaming
)

// Options are what a dictionary depends on beside its entries.
type Options struct {
	// Regex says that the keys are regular expressions, of which the first that matches counts.
	Regex   bool
	Dialect Dialect
}

// Dictionary never changes once it is in use. It takes little more than its text, and has no pointers
// for the collector to follow but those of its patterns.
type Dictionary struct {
	Options
	// Unreachable counts the keys of a file that were left out, because Logstash does not take them for text.
	Unreachable int

	// entries are in the order written. Each is a key and then its value as JSON, both after their
	// lengths as uvarints.
	entries []byte
	count   int
	// slots is a hash table with linear probing. A slot is 0, or one more than an entry's position.
	slots    []uint32
	seed     maphash.Seed
	patterns []patternEntry // in place of slots
	index    *regex.Index   // of the patterns
	// reading is the most memory that was needed beside all this to read it.
	reading int
	// forms are the Unicode forms in which accented keys are written.
	forms []norm.Form

	measured sync.Once
	lengths  *[256][]int // of the keys that begin with each byte
}

type patternEntry struct {
	pattern *regex.Regexp
	at      int
}

// IsEmpty reports whether no entry was written, not even an unreachable one.
func (d *Dictionary) IsEmpty() bool { return d.count == 0 && d.Unreachable == 0 }

// Find returns the value of a key, or Missing.
func (d *Dictionary) Find(key []byte, m *regex.Matcher) event.Value {
	if value := d.findAsWritten(key, m); value.Exists() {
		return value
	}
	return d.findInOtherForm(key, m)
}

func (d *Dictionary) findAsWritten(key []byte, m *regex.Matcher) event.Value {
	if !d.Regex {
		return d.valueAt(int(*d.slot(key)) - 1)
	}
	for _, i := range m.Candidates(d.index, key) {
		if entry := d.patterns[i]; entry.pattern.MayMatch(key) && m.Find(entry.pattern, key, 0) != nil {
			return d.valueAt(entry.at)
		}
	}
	return event.Value{}
}

// slot returns where the table has, or would have, a key.
func (d *Dictionary) slot(key []byte) *uint32 {
	i := int(maphash.Bytes(d.seed, key) % uint64(len(d.slots)))
	for ; d.slots[i] != 0; i = (i + 1) % len(d.slots) {
		if known, _ := cutText(d.entries[d.slots[i]-1:]); bytes.Equal(known, key) {
			break
		}
	}
	return &d.slots[i]
}

// valueAt returns the value of the entry at a position, or Missing if that is negative.
func (d *Dictionary) valueAt(at int) event.Value {
	if at < 0 {
		return event.Value{}
	}
	_, rest := cutText(d.entries[at:])
	value, _ := cutText(rest)
	return event.ParseJSON(value)
}

func cutText(data []byte) (text, rest []byte) {
	length, n := binary.Uvarint(data)
	return data[n:][:length], data[n:][length:]
}

// keys yields the position and the key of each entry.
func (d *Dictionary) keys() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for rest := d.entries; len(rest) > 0; {
			key, value := cutText(rest)
			if !yield(len(d.entries)-len(rest), key) {
				return
			}
			_, rest = cutText(value)
		}
	}
}

// maxEntriesSize stops a small file of YAML from filling memory through its aliases.
const maxEntriesSize = 256 << 20

func (d *Dictionary) add(key []byte, value event.Value) error {
	if d.Dialect == Native { // Logstash compares bytes
		d.noteForm(key)
	}
	if d.Regex {
		pattern, err := d.compile(string(key))
		if err != nil {
			return fmt.Errorf("the key %q: %w", key, err)
		}
		d.patterns = append(d.patterns, patternEntry{pattern, len(d.entries)})
	}
	if len(d.entries)+value.JSONSize() > maxEntriesSize {
		return fmt.Errorf("written out, the values are larger than %s", sdk.Size(maxEntriesSize))
	}
	d.entries = append(binary.AppendUvarint(d.entries, uint64(len(key))), key...)
	d.entries = value.AppendJSON(binary.AppendUvarint(d.entries, uint64(value.JSONSize())))
	d.count++
	return nil
}

func (d *Dictionary) compile(key string) (*regex.Regexp, error) {
	if d.Dialect == Native {
		return regex.Compile(key)
	}
	return regex.CompileRuby(key, regex.Options{})
}

// AddAny adds an entry, whose value is anything that event.ValueOf takes.
func (d *Dictionary) AddAny(key string, value any) error {
	v, err := event.ValueOf(value)
	if err != nil {
		return fmt.Errorf("the value of %q: %w", key, err)
	}
	return d.add([]byte(key), v)
}

// Finish readies the dictionary for use. Of equal keys that are not patterns, the last counts.
func (d *Dictionary) Finish() {
	if spare := cap(d.entries) - len(d.entries); spare > len(d.entries)/4 {
		d.reading += cap(d.entries)
		d.entries = bytes.Clone(d.entries)
	}
	if d.Regex {
		list := make([]*regex.Regexp, len(d.patterns))
		for i, entry := range d.patterns {
			list[i] = entry.pattern
		}
		d.index = regex.NewIndex(list)
		return
	}
	d.seed = maphash.MakeSeed()
	d.slots = make([]uint32, d.count*3/2+1)
	for at, key := range d.keys() {
		*d.slot(key) = uint32(at + 1)
	}
}

// Assets returns the dictionary's memory, and that of its patterns.
func (d *Dictionary) Assets() []sdk.Asset {
	const slotSize, patternEntrySize = 4, 16
	own := sdk.Asset{ID: d, Size: cap(d.entries) + slotSize*len(d.slots) + patternEntrySize*cap(d.patterns)}
	if d.index != nil {
		own.Size += d.index.Size()
	}
	own.Loading = own.Size + d.reading
	assets := []sdk.Asset{own}
	for _, entry := range d.patterns {
		assets = append(assets, entry.pattern.Asset())
	}
	return assets
}
