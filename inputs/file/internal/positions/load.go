package positions

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxFrame is more than two paths of the greatest length take.
const maxFrame = 64 << 10

// ErrDamaged says that not even the first save of a store can be read.
var ErrDamaged = errors.New("the saved positions are damaged")

// Load returns the state after the last save that is whole, with its records in the order of their serials.
// The error is fs.ErrNotExist if nothing has ever been saved.
func (s *Store) Load() (State, error) {
	path := filepath.Join(s.dir, fileName)
	journal, err := os.Open(path)
	if err != nil {
		return State{}, err
	}
	defer journal.Close()
	r := bufio.NewReader(journal)
	header := make([]byte, len(magic)+1)
	if _, err := io.ReadFull(r, header); err != nil || string(header[:len(magic)]) != magic {
		return State{}, fmt.Errorf("%w: %s", ErrDamaged, path)
	}
	if found := header[len(magic)]; found > version {
		return State{}, fmt.Errorf("%s has format version %d, and this release reads up to %d: upgrade the daemon", path, found, version)
	}

	var state, pending State
	records := map[uint64]Record{}
	for body := readFrame(r, nil); len(body) > 0 && pending.add(body); body = readFrame(r, body) {
		if body[0] != commitFrame {
			continue
		}
		for _, record := range pending.Records {
			records[record.Serial] = record
		}
		for _, serial := range pending.Removed {
			delete(records, serial)
		}
		state.Patterns = append(state.Patterns, pending.Patterns...)
		state.Searched = pending.Searched
		pending = State{}
	}
	if state.Searched == 0 {
		return State{}, fmt.Errorf("%w: %s", ErrDamaged, path)
	}
	state.Records = slices.AppendSeq(make([]Record, 0, len(records)), maps.Values(records))
	slices.SortFunc(state.Records, func(a, b Record) int { return cmp.Compare(a.Serial, b.Serial) })
	return state, nil
}

// readFrame returns the next frame's body, or nothing at the end or at damage.
func readFrame(r io.Reader, buffer []byte) []byte {
	var header [8]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil
	}
	size := binary.LittleEndian.Uint32(header[:])
	if size > maxFrame {
		return nil
	}
	body := slices.Grow(buffer[:0], int(size))[:size]
	if _, err := io.ReadFull(r, body); err != nil || checksum(body) != binary.LittleEndian.Uint32(header[4:]) {
		return nil
	}
	return body
}

// add takes a frame, and reports false if it makes no sense.
func (s *State) add(body []byte) bool {
	switch kind, rest := body[0], body[1:]; {
	case kind == patternFrame:
		s.Patterns = append(s.Patterns, string(rest))
	case kind == removalFrame && len(rest) == 8:
		s.Removed = append(s.Removed, binary.LittleEndian.Uint64(rest))
	case kind == commitFrame && len(rest) == 8:
		s.Searched = int64(binary.LittleEndian.Uint64(rest))
	case kind == recordFrame:
		var r Record
		n, err := binary.Decode(rest, binary.LittleEndian, &r.File)
		if err != nil || r.Offset < 0 {
			return false
		}
		path, location, _ := strings.Cut(string(rest[n:]), "\x00")
		r.Path = path
		r.Location = cmp.Or(location, path)
		s.Records = append(s.Records, r)
	default:
		return false
	}
	return true
}
