// Package s3 is the output that archives events as objects in S3, or in a store that is compatible.
//
// An object is put together in a scratch file, so memory depends neither on its size nor on the number
// of prefixes. It passes through three states:
//
//	open      Write appends the events of its prefix.
//	sealed    It is large or old enough, or the queue needs answers. The uploader compresses and sends it.
//	complete  The store has confirmed it, and it is forgotten.
//
// Deliveries are numbered as they come, and each object knows the first that it has events of. A delivery
// is accepted once every object that began with it or before it is complete. Until then the queue keeps
// the events, so the scratch file is never synced and a crash leaves nothing to recover.
//
// Retries are the engine's, and repeat no event. When an upload fails, the uploader stops and asks for the
// oldest unanswered delivery again. Write knows that delivery by its ID, and does not stage it twice: it
// lets the uploader go on, and returns the outcome. An object keeps its key through all tries, so one whose
// answer was lost is overwritten.
package s3
