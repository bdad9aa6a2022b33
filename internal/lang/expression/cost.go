package expression

import (
	"reflect"
	"regexp/syntax"
	"strings"
	"unsafe"

	"github.com/expr-lang/expr/vm/runtime"
)

// About how much memory the machine's values take, with what growing a list or a map leaves over.
const (
	elementSize     = 48
	memberSize      = 48
	mapSize         = 288
	instructionSize = 128 // of a regular expression, with the scratch of its search
)

// cost estimates the memory that a call will take, from its arguments. It may stop counting once it
// is past room. Arguments of the wrong type cost nothing, since the call will fail.
type cost func(arguments []any, room int) int

// costOf returns the cost of one of expr's functions or operators, or nil if its result is small or a
// part of an argument.
func costOf(name string) cost {
	switch name {
	case "+", "upper", "lower", "fromBase64":
		return perByte(1)
	case "toBase64":
		return perByte(3)
	case "split", "splitAfter":
		return splitCost
	case "replace":
		return replaceCost
	case "repeat":
		return func(a []any, _ int) int { return product(len(textOf(a, 0)), numberOf(a, 1)) }
	case "join":
		return func(a []any, room int) int {
			return printedSize(a[0], 0, room) + product(lengthOf(a[0]), len(textOf(a, 1))+elementSize/2)
		}
	case "string":
		return func(a []any, room int) int { return 2 * printedSize(a[0], 0, room) }
	case "toJSON":
		return func(a []any, room int) int { return 3 * printedSize(a[0], len("  "), room) }
	case "fromJSON":
		return func(a []any, _ int) int {
			text := textOf(a, 0)
			return len(text) + decodedSize(unsafe.Slice(unsafe.StringData(text), len(text)))
		}
	case "keys", "values", "reverse", "uniq", "concat", "sort":
		return perElement(elementSize)
	case "toPairs", "fromPairs", "merge":
		return perElement(elementSize + memberSize)
	case "flatten", "median":
		return func(a []any, room int) int { return elementSize * leafCount(a, room/elementSize) }
	case "..":
		return func(a []any, _ int) int {
			return product(int(min(float64(numberOf(a, 1))-float64(numberOf(a, 0)), mostMemory)), 8)
		}
	}
	return nil
}

func perByte(size int) cost {
	return func(arguments []any, _ int) int {
		return size * (len(textOf(arguments, 0)) + len(textOf(arguments, 1)))
	}
}

func perElement(size int) cost {
	return func(arguments []any, _ int) (total int) {
		for _, argument := range arguments {
			total += size * lengthOf(argument)
		}
		return total
	}
}

func splitCost(a []any, _ int) int {
	pieces := strings.Count(textOf(a, 0), textOf(a, 1)) + 1
	if most := numberOf(a, 2); most > 0 {
		pieces = min(pieces, most)
	}
	return pieces * int(unsafe.Sizeof(""))
}

func replaceCost(a []any, _ int) int {
	text, growth := textOf(a, 0), len(textOf(a, 2))-len(textOf(a, 1))
	if growth <= 0 {
		return len(text)
	}
	matches := strings.Count(text, textOf(a, 1))
	if most := numberOf(a, 3); most > 0 {
		matches = min(matches, most)
	}
	return len(text) + product(matches, growth)
}

// product multiplies sizes without overflow.
func product(a, b int) int { return int(min(float64(max(a, 0))*float64(max(b, 0)), mostMemory+1)) }

func textOf(arguments []any, i int) (text string) {
	if i < len(arguments) {
		text, _ = arguments[i].(string)
	}
	return text
}

func numberOf(arguments []any, i int) int {
	if i >= len(arguments) {
		return 0
	}
	if v := reflect.ValueOf(arguments[i]); v.CanInt() || v.CanFloat() {
		return runtime.ToInt(arguments[i])
	}
	return 0
}

// lengthOf returns the number of elements of a list or a map, or 0.
func lengthOf(value any) int {
	if v := reflect.ValueOf(value); isList(v) || v.Kind() == reflect.Map {
		return v.Len()
	}
	return 0
}

func isList(v reflect.Value) bool { return v.Kind() == reflect.Slice || v.Kind() == reflect.Array }

// leafCount counts the elements of nested lists, up to about most.
func leafCount(value any, most int) int {
	count := 1
	if v := reflect.ValueOf(value); isList(v) {
		for i := 0; i < v.Len() && count <= most; i++ {
			count += leafCount(v.Index(i).Interface(), most-count)
		}
	}
	return count
}

// printedSize estimates a value as text, with indent more spaces at each level. A list can hold one
// large value many times over, so this can be far more than its memory.
func printedSize(value any, indent, room int) int {
	p := printing{indent: indent, room: room}
	p.add(reflect.ValueOf(value), 0)
	return p.size
}

type printing struct{ size, indent, room int }

func (p *printing) add(v reflect.Value, depth int) {
	const scalarSize = 8
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	p.size += len(`"",`) + depth*p.indent
	switch {
	case v.Kind() == reflect.String:
		p.size += v.Len()
	case isList(v):
		for i := 0; i < v.Len() && p.size <= p.room; i++ {
			p.add(v.Index(i), depth+1)
		}
	case v.Kind() == reflect.Map:
		for member := v.MapRange(); p.size <= p.room && member.Next(); {
			p.add(member.Key(), depth+1)
			p.add(member.Value(), depth+1)
		}
	default:
		p.size += scalarSize
	}
}

// patternSize estimates the memory of a regular expression, or stops once it is past room.
func patternSize(pattern string, room int) int {
	parsed := product(len(pattern), instructionSize)
	if parsed > room {
		return parsed
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0
	}
	return parsed + product(instructionCount(tree), instructionSize)
}

func instructionCount(re *syntax.Regexp) int {
	count := 1
	if re.Op == syntax.OpLiteral {
		count = len(re.Rune)
	}
	for _, sub := range re.Sub {
		count += instructionCount(sub)
	}
	return product(count, max(re.Min, re.Max, 1))
}
