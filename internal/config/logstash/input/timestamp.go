package input

import (
	"cmp"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/event"
)

// setTimestamp gives an event its sender's "@timestamp", as Logstash prints it. If that is no time,
// it goes in "_@timestamp".
func (r *reading) setTimestamp(e *event.Event, sent event.Value) {
	if isPrinted(sent) {
		e.Set(r.timestamp, sent)
		return
	}
	t, ok := parseTimestamp(sent)
	if !ok {
		e.Set(event.PathOf("_@timestamp"), sent)
		e.Tag("_timestampparsefailure")
		return
	}
	var stamp [32]byte
	e.Set(r.timestamp, event.Timestamp(stamp[:], t))
}

// isPrinted reports whether a value is a time in UTC with milliseconds, as most are.
func isPrinted(v event.Value) bool {
	const printed = "2006-01-02T15:04:05.000Z"
	text := v.Bytes()
	var t time.Time
	return len(text) == len(printed) && text[19] == '.' && text[23] == 'Z' && t.UnmarshalText(text) == nil
}

// isoTime is a date, with whatever follows of a time to the minute, seconds, and an offset.
var isoTime = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d{4}-\d\d)-(\d\d)(?:T(\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)?)?(Z|[+-]\d\d(?::?\d\d)?)?$`)
})

// parseTimestamp takes only what Logstash does, which is less than event.ParseTime.
func parseTimestamp(v event.Value) (time.Time, bool) {
	text := v.Bytes()
	if v.Kind() != event.String {
		return time.Time{}, false
	}
	var t time.Time
	if t.UnmarshalText(text) == nil && len(text) > 19 && text[19] != ',' {
		return t, true
	}
	parts := isoTime().FindStringSubmatch(string(text))
	if parts == nil {
		return t, false
	}
	month, err := time.Parse("2006-01", parts[1])
	day, _ := strconv.Atoi(parts[2])
	if err != nil || day < 1 || day > 31 {
		return t, false
	}
	// Java takes a day that its month does not have for the month's last.
	day = min(day, month.AddDate(0, 1, -1).Day())
	date := month.AddDate(0, 0, day-1).Format(time.DateOnly)
	return event.ParseTime(event.Text(date + "T" + cmp.Or(parts[3], "00:00") + cmp.Or(parts[4], ":00") + parts[5]))
}
