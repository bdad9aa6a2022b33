package expression

import (
	"bytes"
	"errors"
	"sync"
	"unsafe"

	"github.com/expr-lang/expr/vm"

	"github.com/pipeline/pipeline/core/event"
)

var errNoRoom = errors.New("it needs more scratch memory than there is: raise memory.limit")

// largeTurn is held by the one evaluation outside the filters that may be large. Within them, the
// event's group sees to that.
var largeTurn sync.Mutex

// evaluation is one run of the virtual machine, and its account of the memory that its values take.
type evaluation struct {
	event *event.Event
	// fields has the large fields that were read, so that none is converted twice. They take held bytes.
	fields map[*event.Path]any
	held   int
	spent  int // on other values that may still be in use

	limit   int // of an evaluation outside the filters, or 0
	hasTurn bool
}

// evaluate runs the machine, and hands its result to use while that is still accounted for.
func evaluate[T any](x Expression, e *event.Event, use func(*evaluation, any) (T, error)) (result T, err error) {
	ev := &evaluation{event: e, limit: *x.limit}
	defer func() {
		if ev.hasTurn {
			largeTurn.Unlock()
		}
	}()
	value, err := vm.Run(x.program, ev)
	if err != nil {
		return result, err
	}
	return use(ev, value)
}

// room returns how many more bytes values may take.
func (ev *evaluation) room() int {
	room := ev.event.Room()
	if ev.limit > 0 {
		room = min(room, ev.limit)
	}
	return min(room, mostMemory) - ev.held - ev.spent
}

// mostMemory bounds an evaluation that nothing else does.
const mostMemory = 256 << 20

// spend accounts for values that are about to be made.
func (ev *evaluation) spend(size int) error {
	const trifle = 16 << 10
	ev.spent += min(size, mostMemory+1)
	total := ev.held + ev.spent
	if total <= trifle {
		return nil
	}
	if !ev.event.Reserve(total) || ev.room() < 0 {
		return errNoRoom
	}
	if ev.limit > 0 && total > event.OrdinaryScratch/4 && !ev.hasTurn {
		largeTurn.Lock()
		ev.hasTurn = true
	}
	return nil
}

// settle forgets what was spent since mark, if it led to a result that cannot refer to any of it.
func (ev *evaluation) settle(mark int, result any) {
	switch result := result.(type) {
	case nil, bool, int, float64:
		ev.spent = mark
	case string:
		ev.spent = min(ev.spent, mark+len(result))
	}
}

// field returns a field as the machine's kind of value. Text is not copied.
func (ev *evaluation) field(path *event.Path) (any, error) {
	if value, ok := ev.fields[path]; ok {
		return value, nil
	}
	v := ev.event.Get(*path)
	if v.Kind() < event.String {
		return v.Any(), nil
	}
	const large = 1 << 10
	text := v.Bytes()
	if v.Kind() == event.String {
		return ev.remember(path, unsafe.String(unsafe.SliceData(text), len(text)), len(text) >= large), nil
	}
	size := decodedSize(text)
	if err := ev.spend(size); err != nil {
		return nil, err
	}
	if size >= large {
		ev.spent -= size
		ev.held += size
	}
	return ev.remember(path, v.Any(), size >= large), nil
}

func (ev *evaluation) remember(path *event.Path, value any, worthwhile bool) any {
	if worthwhile {
		if ev.fields == nil {
			ev.fields = map[*event.Path]any{}
		}
		ev.fields[path] = value
	}
	return value
}

// decodedSize estimates the memory of JSON once it is lists and maps.
func decodedSize(json []byte) int {
	count := func(c byte) int { return bytes.Count(json, []byte{c}) }
	return len(json) + (count(',')+count('['))*elementSize + count(':')*memberSize + count('{')*mapSize
}
