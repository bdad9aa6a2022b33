package codec

import (
	"slices"
	"testing"
	"time"
)

func joined(rule Multiline) StreamSettings {
	rule.FlushAfter = time.Second
	if rule.MaxLines == 0 {
		rule.MaxLines = 500
	}
	return StreamSettings{Codec: "multiline", Multiline: &rule}
}

const joinedTag = `["multiline"]`

func TestMatchingLinesJoinThePreviousOne(t *testing.T) {
	expectMessages(t, joined(Multiline{Pattern: `^\s`}), " orphan\nError\r\n\tat a\r\n\tat b\nalone\n\nlast\n end",
		" orphan", "Error\n\tat a\n\tat b"+joinedTag, "alone", "last\n end"+joinedTag)
}

func TestNegatedPatternsKeepBlankLinesWithinAnEvent(t *testing.T) {
	expectMessages(t, joined(Multiline{Pattern: `^\d`, Negate: true}), "\n1 a\n\nb\n\n2 c\n\n3 \xFF\nd\n",
		"1 a\n\nb"+joinedTag, "2 c", "3 \xFF\nd"+`["multiline","_charsetfailure"]`)
}

func TestMatchingLinesJoinTheNextOne(t *testing.T) {
	expectMessages(t, joined(Multiline{Pattern: `\\$`, What: "next"}), "a\\\nb\\\nc\nd\ne\\\n",
		"a\\\nb\\\nc"+joinedTag, "d", "e\\")
}

func TestAnEventAtALimitGoesOnInAnotherAndLosesNoLine(t *testing.T) {
	expectMessages(t, joined(Multiline{Pattern: `^ `, MaxLines: 2}), "a\n b\n c\nd\n e\nf",
		"a\n b"+`["multiline","multiline_codec_max_lines_reached"]`, " c", "d\n e"+joinedTag, "f")
	settings := joined(Multiline{Pattern: `,$`, What: "next"})
	settings.MaxEventSize = 8
	expectMessages(t, settings, "12,\n345,\n6\n123456789\n",
		"12,\n345,"+`["multiline","multiline_codec_max_bytes_reached"]`, "6", `12345678["_truncated"]`)
}

func TestFlushDeliversWholeLinesAndKeepsAnUnfinishedOne(t *testing.T) {
	c := new(collector)
	d := mustFormat(t, joined(Multiline{Pattern: `^ `})).NewDecoder(c, nil)
	d.Decode([]byte("a\n b\nhal"))
	if len(c.messages()) > 0 {
		t.Fatalf("got %q before the flush", c.messages())
	}
	d.Flush()
	d.Decode([]byte("f\n"))
	d.Flush()
	if got, want := c.messages(), []string{"a\n b" + joinedTag, "half"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
