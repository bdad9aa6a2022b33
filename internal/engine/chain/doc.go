// Package chain runs groups of events through a pipeline's filters.
//
// A [Chain] is the filters of one config. It is cut at the first filter that is serial or blocking:
//
//	grok ─ date ─┬─ counter ─ mutate ─ plugin
//	  parallel   │           ordered
//
// The parallel part may run on many groups at once. The ordered part must be given one group at a
// time, in the pipeline's order; the engine sees to that. A [Filter] is one open instance, and
// belongs to several chains in turn if reloads keep it.
//
// # Exactly once
//
// Stateless filters can be given an event again, so the cure for most trouble is to throw the group
// away and read it again from its batch. That ends when a serial filter has seen the group. From
// then on:
//
//   - filters are called for one event at a time, so that a panic is known to belong to that event;
//   - an interrupted group keeps its events, with the [Position] from which the next chain goes on.
//
// What an emitter makes has a Position too: the one just behind that emitter.
//
// # Counts and reasons
//
// What each filter has done stays with the group until [Group.Commit], so a group that is read again counts
// once. Time counts at once, since it is spent either way. A filter says that it has failed with
// [event.Event.Fail], and is asked for the reason only for the few events that become a [Sample].
//
// [Chain.Trace] and [Refilter] take single events through the same filters, beside the pipeline's work.
package chain
