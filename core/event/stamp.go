package event

// Stamp places an entry in the stream of its writer: this node, or an upstream that names itself.
type Stamp struct {
	// Writer is the upstream's name, and empty for this node's own inputs.
	Writer string
	// Epoch changes whenever the writer's sequences start afresh.
	Epoch uint64
	// Sequence rises with each of the writer's entries.
	Sequence uint64
	// Time is when the writer received the events, in Unix nanoseconds. It never falls.
	Time int64
	// Frontier marks an entry without events, which declares that nothing at or before Time follows
	// Sequence.
	Frontier bool
}
