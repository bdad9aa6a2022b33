package event

import "time"

// Event is a JSON object with a "@timestamp" and "@metadata", seen through its packed bytes.
type Event struct {
	group   *Group
	body    []byte // of its record; out of date once changed is set
	context []byte // of its context record; the metadata is out of date once metaChanged is set
	offset  uint64
	header  byte
	isUTF8  bool // the body is known to be

	changed, metaChanged, dropped bool
	// refused freezes the event for the rest of a filter. tagDue stands for a ScratchTag that there was
	// no room for, and that the event gets when it is packed.
	refused, tagDue bool
	gone            bool  // it was dropped by an earlier filter, so nothing can bring it back
	undecodable     bool  // see Undecodable
	root, meta      int32 // nodes; 0 until needed

	// Most searches among the root's members are for a key that is absent, or for the last one again.
	keys  keyFilter // has every key of the root
	found int32     // the member that was last found or added, or 0

	serial   int    // its place among the events that the group has made
	next     *Event // the next event that was inserted after this one or its origin
	inserted *Event // the last event that the current filter inserted after this one
}

// New returns an event with no fields, received now.
func New() *Event {
	e := new(Group).newEvent()
	e.header, e.body, e.context = recordObject, []byte("{}"), appendContext(nil, time.Now(), nil)
	return e
}

// Offset returns the event's position in its pipeline's log. It has none ahead of the log.
func (e *Event) Offset() uint64 { return e.offset }

// Size returns the bytes that the event had when it was read. Its JSON is at most six times that,
// plus 128.
func (e *Event) Size() int { return len(e.body) }

func (e *Event) isLine() bool { return e.header&recordKind == recordLine }
