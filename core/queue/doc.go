// Package queue takes a pipeline's entries to its outputs.
//
// A [Log] numbers the events of one pipeline and offers each entry to one [Queue] per output. A
// queue keeps what its output selects, cuts it into deliveries, collects the answers and commits.
// The two kinds of log differ only in what stands behind a queue's memory. With memory queues
// nothing does, so a queue that refuses an entry holds the pipeline back. With a WAL the queue
// reads the entry later, and it drops a delivery's payload as soon as that is written.
//
// # The parts of a queue
//
// An event is in exactly one of four places, which follow each other in delivery order:
//
//	committed | in flight | waiting | not yet fed
//
// Each part of a queue owns one of those, or one step between them:
//
//	feeder            copies or shares what the output selects of an entry, as chunks
//	backlog           finds the entries that were not taken from memory: in the WAL, by arrival
//	                  (arrivalOrder) or by time (timeOrder), or in the last run's spill (spillReader)
//	chunkList         the chunks that wait for a delivery
//	inFlightSet       the deliveries that await an answer, and their ack timeouts
//	rebuilder         reads a delivery's payload from the WAL again, for a retry
//	deadLetterWriter  stores rejected events, off the path of the answer
//	memory            the blocks that chunks point into, and the charge for all of the above
//	spill             the file that a memory queue is saved to at a stop
//
// With a WAL, waiting chunks can be dropped at any moment, by rewinding to the checkpoint of the first.
//
// # Locking
//
// One mutex guards a log and all its queues. A function that needs it ends in Locked, and says so if
// it drops it on the way. It is never held across the disk, a condition or an acknowledgement, except
// to spill. Plain containers (memory, chunkList, inFlightSet and the like) know no mutex, and are used
// only under it. The stores on disk have mutexes of their own, and never take the log's while they
// hold one.
//
// # Invariants, and what would break them
//
// The committed position cannot pass an unanswered event, because it is derived and never stored: it
// is the first offset in flight, else the first that waits, else the next to be fed. A stored one
// would go wrong when delivery 2 is answered before delivery 1.
//
// A delivery stays in flight until each of its events is accepted or is a synced dead letter. If a
// rejection settled it at once, the cursor could be saved, and the power fail, before the dead letter
// was on disk.
//
// A delivery holds its own lease on its payload, from Next to Written. Otherwise a late acceptance of
// attempt 1, a seek or a close would free bytes that the output is still writing as attempt 2.
//
// A queue reads an entry from the WAL only after it was offered from memory: Log.offered moves only
// once every queue has had the offer. The offer drops the mutex to run a condition. If Next could
// see the entry then, both would feed it and its events would be queued twice. It also means that a
// queue that keeps pace in arrival order reads nothing.
//
// Work that drops the mutex compares the queue's generation afterwards, and is abandoned if a seek, a
// rewind or a close has raised it. Otherwise a read that began before a seek would queue events from
// the old position after it. Answers are fenced in the same way, by the run in their ID.
//
// A queue asks whether an allocation and its bookkeeping fit before it takes either. If it took one,
// was refused the other and gave the first back, its own release would wake it, for ever.
//
// A redelivery never waits for newer events, since they are delivered after it. It takes their memory
// by a rewind, and at last overdraws by what the deliveries in flight are charged.
//
// Acknowledgements keep the order of Append, because a sender may take one to cover all before it. An
// output with DropWhenFull holds up neither an Append nor an acknowledgement.
//
// An idle log has no goroutine, timer or charged byte.
package queue
