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
//	kind 4, text     Text to be decoded as JSON: objects, or an array of them. It occurs only
//	                 ahead of the filters, never in a log or a delivery.
//
// # Lifetimes
//
// Events read from a [Span] point into its bytes and into a [Group]. They, and the values taken
// from them, last only as long as both. Nothing here is safe for concurrent use except [Path],
// [Template], [Allowance] and reading one [Span] through separate readers.
//
// # Scratch memory
//
// Filters work in groups that are bound by an [Allowance], whatever the filters are. These hold:
//
//   - A read always gives the right value. Where there is no room for nodes it scans the text in place.
//   - A second read of a field makes no second copy.
//   - A change is made whole, or is refused and tags its event. A refusal loses no event and no field.
//   - Only the parsing of an event as it comes in may pass the limit, by six times its size at most.
package event
