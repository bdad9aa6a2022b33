package otlp

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/transcode"
)

// maxMessageDepth allows for maxDepth levels of values, each of up to three messages, within a record.
const maxMessageDepth = 3*maxDepth + 8

// converter turns OTLP's JSON into its protobuf, in one pass.
type converter struct {
	in  transcode.Cursor
	out []byte
}

// fromJSON appends the protobuf of a request.
func fromJSON(dst, body []byte) ([]byte, error) {
	text := transcode.Trim(body)
	c := converter{in: text, out: dst}
	err := c.message(requestSchema(), 0)
	if err == nil && len(c.in) > 0 {
		err = errors.New("there is extra data after the request")
	}
	if err != nil {
		return nil, fmt.Errorf("the body is not an ExportLogsServiceRequest in JSON: at byte %d, %w", len(text)-len(c.in), err)
	}
	return c.out, nil
}

func (c *converter) message(s schema, depth int) error {
	if depth > maxMessageDepth {
		return tooDeep()
	}
	return c.sequence('{', '}', func() error {
		name := c.in.Value()
		if name == nil || name[0] != '"' || !c.in.Skip(':') {
			return errors.New("a name and a colon are expected")
		}
		field, known := s.lookup(unquote(name))
		switch {
		case !known, c.in.Next() == 'n': // null is the same as nothing
			if c.in.Value() == nil {
				return fmt.Errorf("the value of %.64s is not valid JSON", name)
			}
			return nil
		case field.kind == kindOtherSignal:
			return fmt.Errorf("there are %s, and this input takes logs only", name)
		case field.repeated:
			return c.sequence('[', ']', func() error { return c.field(name, field, depth) })
		}
		return c.field(name, field, depth)
	})
}

// sequence reads an object or an array, and calls item for each of its members or elements.
func (c *converter) sequence(opening, closing byte, item func() error) error {
	if !c.in.Skip(opening) {
		return fmt.Errorf("%q is expected", opening)
	}
	for more := c.in.Next() != closing; more; more = c.in.Skip(',') {
		if err := item(); err != nil {
			return err
		}
	}
	if !c.in.Skip(closing) {
		return fmt.Errorf("a comma or %q is expected", closing)
	}
	return nil
}

func (c *converter) field(name []byte, field schemaField, depth int) error {
	if field.kind == kindMessage {
		return c.delimit(field.number, func() error { return c.message(field.message, depth+1) })
	}
	value := c.in.Value()
	if value == nil || c.scalar(field, value) != nil {
		return fmt.Errorf("%s cannot be %.64q", name, value)
	}
	return nil
}

// delimit puts a tag and a length before what write appends.
func (c *converter) delimit(field protowire.Number, write func() error) error {
	c.out = append(protowire.AppendTag(c.out, field, protowire.BytesType), 0)
	start := len(c.out)
	if err := write(); err != nil {
		return err
	}
	var space [10]byte
	c.out = slices.Replace(c.out, start-1, start, protowire.AppendVarint(space[:0], uint64(len(c.out)-start))...)
	return nil
}

// scalar converts a value. Numbers may be in quotes.
func (c *converter) scalar(field schemaField, value []byte) (err error) {
	text, n := unquote(value), uint64(0)
	switch field.kind {
	case kindString, kindBytes, kindID:
		if value[0] != '"' {
			return strconv.ErrSyntax
		}
		return c.delimit(field.number, func() error { return c.appendText(field.kind, text) })
	case kindBool:
		var b bool
		b, err = strconv.ParseBool(string(text))
		c.out = appendVarint(c.out, field.number, protowire.EncodeBool(b))
	case kindInt, kindSeverity:
		n, err = parseInteger(text)
		if err != nil && field.kind == kindSeverity {
			n, err = parseSeverity(string(text))
		}
		c.out = appendVarint(c.out, field.number, n)
	case kindFixed32:
		n, err = strconv.ParseUint(string(text), 10, 32)
		c.out = protowire.AppendFixed32(protowire.AppendTag(c.out, field.number, protowire.Fixed32Type), uint32(n))
	case kindFixed64:
		n, err = strconv.ParseUint(string(text), 10, 64)
		if err != nil && !bytes.HasPrefix(text, []byte("-")) {
			n, err = parseInteger(text)
		}
		c.out = protowire.AppendFixed64(protowire.AppendTag(c.out, field.number, protowire.Fixed64Type), n)
	default:
		var f float64
		f, err = strconv.ParseFloat(string(text), 64) // which also reads "NaN" and "Infinity"
		c.out = protowire.AppendFixed64(protowire.AppendTag(c.out, field.number, protowire.Fixed64Type), math.Float64bits(f))
	}
	return err
}

func (c *converter) appendText(kind kind, text []byte) (err error) {
	// An ID is in hex, but protobuf's own JSON writers use base64, whose padding tells it apart.
	padded := bytes.HasSuffix(text, []byte("="))
	switch {
	case kind == kindString:
		c.out = append(c.out, text...)
	case kind == kindID && !padded:
		c.out, err = hex.AppendDecode(c.out, text)
	case bytes.ContainsAny(text, "-_"):
		c.out, err = base64.RawURLEncoding.AppendDecode(c.out, bytes.TrimRight(text, "="))
	default:
		c.out, err = base64.RawStdEncoding.AppendDecode(c.out, bytes.TrimRight(text, "="))
	}
	return err
}

// unquote returns a string's text, and any other valid value as it is.
func unquote(value []byte) []byte {
	switch {
	case value[0] != '"':
		return value
	case bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1]
	}
	return event.ParseJSON(value).Bytes()
}

// parseInteger reads an int64, which may be written as 1.0 or 1e3.
func parseInteger(text []byte) (uint64, error) {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if !errors.Is(err, strconv.ErrSyntax) {
		return uint64(n), err
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil || f != math.Trunc(f) || math.Abs(f) >= 1<<63 {
		return 0, strconv.ErrSyntax
	}
	return uint64(int64(f)), nil
}

// parseSeverity reads a name such as SEVERITY_NUMBER_WARN2. Each level has four numbers.
func parseSeverity(name string) (uint64, error) {
	name = strings.TrimPrefix(name, "SEVERITY_NUMBER_")
	if name == "UNSPECIFIED" {
		return 0, nil
	}
	level := strings.TrimRight(name, "234")
	major := slices.Index([]string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"}, level)
	minor := slices.Index([]string{"", "2", "3", "4"}, name[len(level):])
	if major < 0 || minor < 0 {
		return 0, strconv.ErrSyntax
	}
	return uint64(1 + 4*major + minor), nil
}
