// Package event holds events, the batches that they travel in, and the paths and templates that
// name their fields.
//
// An [Event] is a JSON object, but it is held as a view of packed bytes and is parsed only when,
// and only as deep as, its fields are asked for. Values that nobody changes keep their exact text.
//
// # The packed encoding
//
// A batch is a series of records. Integers are little-endian.
//
//	u32 length of the body | u8 kind (low four bits) and flags | body
//
//	kind 0, line     The text of the event's "message". Flags stand for tags: 0x20 _truncated,
//	                 0x40 _jsonparsefailure, 0x80 _charsetfailure (also implied by invalid UTF-8).
//	kind 1, object   A valid JSON object on one line, without "@metadata". Its strings may hold
//	                 invalid UTF-8. Unless flag 0x10 is set, its "@timestamp" is the context's time.
//	kind 2, context  An i64 time of receipt in Unix nanoseconds, then "@metadata" as a JSON object
//	                 or nothing. It applies until the next context, and one precedes every event.
//	kind 3, offset   The u64 offset of the next event. Offsets otherwise rise by one an event.
//	kind 4, text     Text to be decoded as JSON: an object, or an array of them. It occurs only
//	                 ahead of the filters, never in a log or a delivery.
//
// # Lifetimes
//
// Events read from a [Span] point into its bytes and into a [Group]. They, and the values taken
// from them, last only as long as both. Nothing here is safe for concurrent use except [Path],
// [Template] and reading one [Span] through separate readers.
package event
