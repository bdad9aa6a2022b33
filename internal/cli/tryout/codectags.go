package tryout

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

// codecTagReasons says why an input's codec adds each of its tags. An event that was copied from a
// tap or from a dead letter can have any of them.
var codecTagReasons = map[string]string{
	"_truncated":                        "the event was longer than its input's max_event_size, and has lost its end",
	"_charsetfailure":                   "the text was not valid in its input's charset, which is UTF-8 by default",
	"_jsonparsefailure":                 "the text was not a JSON object, so it is kept in message",
	"_timestampparsefailure":            "the sender's @timestamp was not a time, so it is kept in _@timestamp",
	"_tagsparsefailure":                 "the sender's tags were not a list of texts, so they are kept in _tags",
	"_cefparsefailure":                  "the text was not a CEF message",
	"_grokparsefailure_sysloginput":     "the text was not a syslog message, so it is kept in message",
	"multiline_codec_max_lines_reached": "the event reached the multiline codec's max_lines, and the rest became another event",
	"multiline_codec_max_bytes_reached": "the event reached the multiline codec's size limit, and the rest became another event",
}

// explainCodecTags returns a line for each tag of a codec that an event has. line is what the event
// was decoded from, or nil.
func explainCodecTags(e json.RawMessage, line []byte) []string {
	var fields struct {
		Tags []string `json:"tags"`
	}
	_ = json.Unmarshal(e, &fields) // it skips whatever in tags is not a list of texts
	var lines []string
	for _, tag := range fields.Tags {
		if reason, known := codecTagReasons[tag]; known {
			lines = append(lines, "tagged "+tag+": "+reason+locateFault(tag, line))
		}
	}
	return lines
}

// locateFault says where in a line the cause of a tag is, or returns "".
func locateFault(tag string, line []byte) string {
	switch {
	case tag == "_charsetfailure" && !utf8.Valid(line):
		at := firstInvalid(line)
		return fmt.Sprintf(" (byte %d is %#x)", at+1, line[at])
	case tag == "_jsonparsefailure" && len(bytes.TrimSpace(line)) > 0:
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(line, new(json.RawMessage))); ok {
			return fmt.Sprintf(" (byte %d: %v)", syntax.Offset, syntax)
		}
	}
	return ""
}

// firstInvalid returns the length of the valid UTF-8 that a text begins with.
func firstInvalid(text []byte) int {
	at := 0
	for {
		r, size := utf8.DecodeRune(text[at:])
		if r == utf8.RuneError && size <= 1 {
			return at
		}
		at += size
	}
}
