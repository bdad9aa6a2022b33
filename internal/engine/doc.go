// Package engine runs a config: it connects inputs, filters, logs and outputs, and owns all that
// they have in common, which is order, retries, reloading and stopping.
//
//	input ─Emit─► lane ──► workers ──► lane ─Append─► log ─► queue ─Next─► runner ─Write─► output
//
// A lane is a pipeline's batches in the order they were emitted. Workers filter them in parallel,
// and the lane's publisher appends the results from its head alone, so order needs no sorting.
//
// # Invariants
//
//   - Emit never blocks. An input is slowed only by its memory account, which a batch is charged to
//     until the log has taken it.
//   - A shared worker never waits for memory, a queue or a plugin. It puts the job back instead.
//   - The head of a lane can always advance: when it has nothing to publish it may overdraw by one
//     buffer. So a full account cannot stop the work that empties it.
//   - A reload opens everything new before it changes anything old.
//   - An idle pipeline has a parked goroutine for each input and output, and no timer.
package engine
