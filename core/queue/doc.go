// Package queue takes a pipeline's entries to its outputs.
//
// A [Log] numbers the events of one pipeline and offers each entry to one [Queue] per output. A
// queue keeps what its output selects, cuts it into deliveries, collects the answers and commits.
// The two kinds of log differ only in what stands behind a queue's memory. With memory queues
// nothing does, so a queue that refuses an entry holds the pipeline back. With a WAL the queue
// reads the entry later, and it drops a delivery's payload as soon as that is written.
//
// An event is in exactly one of four places, which follow each other in delivery order:
//
//	committed | in a record | in a piece | not yet fed
//
// A piece is a run of one entry's events, in charged memory. A record is a delivery that awaits
// its answer. With a WAL, an order says which entry is fed next: the log's own, or a merge's by
// time. Pieces can then be dropped at any moment, by going back to the place of the first, and a
// record keeps only what it takes to read its events again.
//
// # Invariants
//
//   - The committed position is derived, never stored: it is the first offset in the oldest record,
//     else in the oldest piece, else the next to be fed. So it cannot pass an unanswered event.
//   - A record lives until each of its events is accepted or is a synced dead letter.
//   - A delivery holds its own references to its payload, so no answer, seek or close can free
//     bytes that an output is still writing.
//   - A queue reads an entry from the WAL only after it was offered from memory, so in arrival order
//     one that keeps pace reads nothing, and an offer and a read never feed it at once.
//   - One mutex guards a log and all its queues. It is never held across the disk, a condition or a
//     callback, except to spill. Work that drops it checks the queue's turn afterwards, and starts
//     over if a seek, a rewind or a close has come between.
//   - An idle log has no goroutine, timer or charged byte.
package queue
