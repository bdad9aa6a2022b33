package filter

import (
	"bytes"
	"math/big"
	"strconv"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/lang/dates"
)

// csvConverters reads the convert option. A converter gives Missing for text that is to stay as it is.
func csvConverters(o *plugin.Options) map[string]func(event.Value) event.Value {
	converters := map[string]func(event.Value) event.Value{}
	for _, entry := range o.Hash("convert") {
		switch entry.Value.String() {
		case "integer":
			converters[entry.Key] = csvInteger
		case "float":
			converters[entry.Key] = csvFloat
		case "boolean":
			converters[entry.Key] = csvBoolean
		case "date":
			converters[entry.Key] = csvTime(time.Local, "yyyy-MM-dd", "MMM d yy", "EEE MMM d yy")
		case "date_time":
			converters[entry.Key] = csvTime(time.UTC, "ISO8601", "MMM d H:m:s yy", "EEE MMM d H:m:s yy")
		default:
			o.FailAt(entry.Position, "convert", "%q is not one of integer, float, boolean, date, date_time", entry.Value)
		}
	}
	return converters
}

// csvInteger is Ruby's Integer(), to which 010 is 8 and 0x10 is 16.
func csvInteger(v event.Value) event.Value {
	text := string(bytes.TrimSpace(v.Bytes()))
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return event.Int(n)
	}
	if len(text) <= maxNumberLength {
		if n, ok := new(big.Int).SetString(text, 0); ok {
			return event.ParseJSON(n.Append(nil, 10))
		}
	}
	return event.Value{}
}

func csvFloat(v event.Value) event.Value { return strictFloat(bytes.TrimSpace(v.Bytes())) }

// csvBoolean leaves any other text stripped and in lower case, as Logstash does.
func csvBoolean(v event.Value) event.Value {
	text := bytes.ToLower(bytes.Trim(v.Bytes(), rubySpace))
	if string(text) == "true" || string(text) == "false" {
		return event.Boolean(string(text) == "true")
	}
	return event.TextBytes(text)
}

func csvTime(zone *time.Location, formats ...string) func(event.Value) event.Value {
	parsers := make([]dates.Parser, len(formats))
	for i, format := range formats {
		_ = parsers[i].UnmarshalText([]byte(format)) // they are valid
	}
	return func(v event.Value) event.Value {
		text := bytes.ReplaceAll(v.Bytes(), []byte(", "), []byte(" "))
		if !bytes.ContainsAny(text, "- ") { // digits alone are no date to Ruby
			return event.Value{}
		}
		for _, parse := range parsers {
			if t, ok := parse(text, dates.Defaults{Zone: zone, Now: time.Now()}); ok {
				return event.Timestamp(nil, t)
			}
		}
		return event.Value{}
	}
}
