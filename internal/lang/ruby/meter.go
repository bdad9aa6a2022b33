package ruby

import (
	"math/big"
	"strings"
	"sync/atomic"
)

// measurements numbers the meters of the process, since values can pass from one store to another.
var measurements atomic.Uint32

// meter adds up the memory that can be reached from some values, and marks it as kept. It does not
// recurse, so values may nest to any depth.
type meter struct {
	mark    uint32
	size    int
	waiting []holder
	blocks  []*function
}

// holder is a value that has a size of its own, or refers to other values.
type holder interface {
	mutable
	measure(*meter)
}

func newMeter() *meter { return &meter{mark: measurements.Add(1)} }

func (t *meter) add(v value) {
	switch v := v.(type) {
	case nil, bool, int, float64:
	case symbol:
		t.size += slotSize + len(v)
	case *big.Int:
		t.size += objectSize + v.BitLen()/8
	case *fraction:
		t.size += 2*objectSize + (v.Num().BitLen()+v.Denom().BitLen())/8
	case *regexp:
		t.size += v.size()
	case *match:
		t.size += 2*objectSize + len(v.text) + 8*len(v.at)
	case *span:
		t.size += objectSize
		t.waiting = append(t.waiting, &array{items: []value{v.from, v.to}})
	case mutable:
		t.addObject(v)
	default:
		t.size += 4 * objectSize // a time, an address or the like
	}
}

func (t *meter) addObject(v mutable) {
	h := v.head()
	if h.mark == t.mark || h.mark == permanent {
		return
	}
	h.mark = t.mark
	t.size += objectSize
	if s, ok := v.(*str); ok {
		t.addString(s)
	} else if container, ok := v.(holder); ok {
		t.waiting = append(t.waiting, container)
	} else {
		t.size += 4 * objectSize
	}
	h.kept = true
}

// permanent is the mark of what belongs to the library or to compiled code, which no meter may write to.
const permanent = ^uint32(0)

// addString gives a string bytes of its own, or a short one could keep a long one in memory uncounted.
func (t *meter) addString(s *str) {
	switch {
	case s.buffer != nil:
		t.size += objectSize + s.buffer.Cap()
	case !s.ownsBytes:
		s.s = strings.Clone(s.s)
		s.ownsBytes = true
		fallthrough
	default:
		t.size += len(s.s) + len(s.s)/8 + 8
	}
	if s.content == unexamined {
		s.content = examine(s.s)
	}
}

func (t *meter) addAll(values []value) {
	t.size += cap(values) * slotSize
	for _, v := range values {
		t.add(v)
	}
}

func (t *meter) addVariables(v *variables) {
	for _, name := range v.names {
		t.size += slotSize + len(name)
	}
	t.addAll(v.values)
}

func (t *meter) addMethods(methods map[string]*method) {
	for name, method := range methods {
		t.size += 3*objectSize + len(name)
		if method.body != nil {
			t.add(method.body)
		}
	}
}

func (t *meter) total() int {
	for len(t.waiting) > 0 {
		last := len(t.waiting) - 1
		next := t.waiting[last]
		t.waiting = t.waiting[:last]
		next.measure(t)
	}
	return t.size
}

func (a *array) measure(t *meter) {
	t.size += a.shifted * slotSize
	t.addAll(a.items)
}

func (h *hash) measure(t *meter) {
	t.size += objectSize + cap(h.entries)*entrySize
	for _, entry := range h.entries {
		if !entry.deleted() {
			t.add(entry.key)
			t.add(entry.value)
		}
	}
	t.add(h.fallback)
	if h.fallbackBlock != nil {
		t.add(h.fallbackBlock)
	}
}

func (o *instance) measure(t *meter) {
	if o.class != nil {
		t.add(o.class)
	}
	t.addVariables(&o.variables)
}

func (c *class) measure(t *meter) {
	t.size += classSize
	t.addVariables(&c.variables)
	t.addVariables(&c.constants)
	t.addMethods(c.methods)
	for _, ancestor := range c.ancestors {
		t.size += slotSize
		t.add(ancestor)
	}
	if c.meta != nil {
		t.add(c.meta)
	}
}

func (p *proc) measure(t *meter) {
	t.size += objectSize
	t.add(p.self)
	t.addAll(p.held)
	if p.code != nil {
		t.blocks = append(t.blocks, p.code)
		t.add(p.outer)
	}
}

func (f *frame) measure(t *meter) {
	t.size += objectSize
	t.add(f.self)
	t.addAll(f.locals)
	if f.outer != nil {
		t.add(f.outer)
	}
	if f.block != nil {
		t.add(f.block)
	}
}
