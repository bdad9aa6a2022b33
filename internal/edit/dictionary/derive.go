package dictionary

import (
	"slices"

	"github.com/pipeline/pipeline/core/event"
)

// Merged returns a dictionary with the entries of d, and then those of old whose keys d lacks. It is d
// itself if there are none.
func (d *Dictionary) Merged(old *Dictionary) (*Dictionary, error) {
	has := func(key []byte) bool { return *d.slot(key) != 0 }
	if d.Regex {
		patterns := map[string]bool{}
		for _, key := range d.keys() {
			patterns[string(key)] = true
		}
		has = func(key []byte) bool { return patterns[string(key)] }
	}
	merged := d
	for at, key := range old.keys() {
		if has(key) {
			continue
		}
		if merged == d {
			merged = &Dictionary{Options: d.Options, entries: slices.Clip(d.entries), count: d.count, patterns: slices.Clip(d.patterns)}
			merged.forms = slices.Clip(d.forms)
		}
		if err := merged.add(key, old.valueAt(at)); err != nil {
			return nil, err
		}
	}
	if merged != d {
		merged.Finish()
	}
	return merged, nil
}

// FindPrefix returns the length and the value of the key that text begins with, or 0 and Missing. Of
// several it takes the one that was written first. The keys must not be regular expressions.
func (d *Dictionary) FindPrefix(text []byte) (length int, value event.Value) {
	d.measured.Do(d.measureKeys)
	first := uint32(0)
	for _, n := range d.lengths[text[0]] {
		if n > len(text) {
			continue
		}
		if at := *d.slot(text[:n]); at != 0 && (first == 0 || at < first) {
			first = at
			length = n
		}
	}
	return length, d.valueAt(int(first) - 1)
}

func (d *Dictionary) measureKeys() {
	d.lengths = new([256][]int)
	for _, key := range d.keys() {
		if len(key) > 0 && !slices.Contains(d.lengths[key[0]], len(key)) {
			d.lengths[key[0]] = append(d.lengths[key[0]], len(key))
		}
	}
}
