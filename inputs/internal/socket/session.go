package socket

// Session is the protocol of one connection. Its methods are called on an event loop, one at a time,
// and must not block. Those that report false, because [Conn.Room] had none or to give other
// pipelines a turn, are called again before any other connection of the shard is served.
type Session interface {
	// Feed takes the next bytes. Unless it is done, it is called again with what it did not take,
	// even if that is nothing.
	Feed(data []byte) (taken int, done bool)
	// Flush delivers what is held back, at the time set by [Conn.FlushAfter].
	Flush() (done bool)
	// Finish delivers what is left when no more will be read.
	Finish(Ending) (done bool)
	// Close gives back what the session holds. It is the last call.
	Close()
}

// Ending is why a connection is read no more, which says what an unfinished frame is.
type Ending uint8

const (
	// Ended by its sender, or for being idle: the frame is the last.
	Ended Ending = iota
	// Interrupted by a shutdown, while silent: the frame was received, and may not be whole.
	Interrupted
	// Cut by a shutdown, while sending: the frame is merely where reading stopped.
	Cut
)
