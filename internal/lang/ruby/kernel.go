package ruby

import (
	"context"
	"log/slog"
	"strings"
)

// tagThrown is a throw on its way to a catch.
type tagThrown struct{ tag, result value }

// toArray is Array(v).
func (m *machine) toArray(v value) *array {
	switch list := v.(type) {
	case *array:
		return list
	case *str, int, float64, bool, symbol:
	default:
		if m.findMethod(v, "to_a") != nil {
			return as[*array](m, m.send(v, "to_a"), "Array")
		}
	}
	return m.array(v)
}

// converting runs Integer() or Float(), which with exception: false gives nil for what it cannot convert.
func (m *machine) converting(c call, convert func(call) value) value {
	rest, options := c.options()
	if options.get(m, "exception") != false || len(rest.args) == 0 {
		return convert(c)
	}
	result, _ := m.rescued(func() value { return convert(rest) })
	return result
}

func (l *library) addKernel() {
	l.functions("Kernel", []def[value]{
		{"require", 1, 1, reads, func(m *machine, _ value, c call) value {
			if feature := m.text(c.args[0]); !provides(feature) {
				m.raise("LoadError", "no such file to load -- %s", feature)
			}
			return true
		}},
		{"raise fail", 0, 3, reads, (*machine).raiseFunction},
		{"loop", 0, 0, needsBlock, func(m *machine, _ value, c call) value {
			_, thrown := m.try(func() value {
				for {
					m.yield(c.block)
				}
			})
			if failure, ok := thrown.(*raised); !ok || !m.isA(failure.exception, m.lib.classes["StopIteration"]) {
				panic(thrown)
			}
			return nil
		}},
		{"catch", 1, 1, needsBlock, func(m *machine, _ value, c call) value {
			result, thrown := m.try(func() value { return m.yield(c.block, c.args[0]) })
			if caught, ok := thrown.(*tagThrown); ok && caught.tag == c.args[0] {
				return caught.result
			}
			if thrown != nil {
				panic(thrown)
			}
			return result
		}},
		{"throw", 1, 2, reads, func(_ *machine, _ value, c call) value { panic(&tagThrown{c.args[0], c.arg(1)}) }},
		{"proc", 0, 0, needsBlock, func(m *machine, _ value, c call) value { return m.keep(c.block) }},
		{"lambda", 0, 0, needsBlock, func(m *machine, _ value, c call) value {
			p := m.keep(c.block)
			return &proc{code: p.code, outer: p.outer, self: p.self, scope: p.scope, native: p.native, held: p.held, lambda: true}
		}},
		{"format sprintf", 1, many, reads, func(m *machine, _ value, c call) value { return m.format(m.text(c.args[0]), c.args[1:]) }},
		{"Integer", 1, 3, reads, func(m *machine, _ value, c call) value { return m.converting(c, m.strictInteger) }},
		{"Float", 1, 2, reads, func(m *machine, _ value, c call) value {
			return m.converting(c, func(c call) value { return m.strictFloat(c.args[0]) })
		}},
		{"String", 1, 1, reads, func(m *machine, _ value, c call) value { return m.send(c.args[0], "to_s") }},
		{"Array", 1, 1, reads, func(m *machine, _ value, c call) value { return m.toArray(c.args[0]) }},
		{"private public protected private_constant private_class_method", 0, many, reads, func(*machine, value, call) value { return nil }},
		{"include", 1, many, reflects, func(m *machine, _ value, c call) value {
			m.include(m.program.top.class, c.args)
			return nil
		}},
		{"logger", 0, 0, reads, func(m *machine, _ value, _ call) value { return m.lib.logger }},
		{"puts print", 0, many, reads, printer(slog.LevelInfo, (*machine).toS)},
		{"warn", 0, many, reads, printer(slog.LevelWarn, (*machine).toS)},
		{"p pp", 0, many, reads, func(m *machine, self value, c call) value {
			printer(slog.LevelInfo, (*machine).inspect)(m, self, c)
			return c.arg(0)
		}},
	})
	l.setConstant("RUBY_VERSION", literal("3.1.0"))
}

// printer returns a method that writes to the daemon's log. Standard output may be carrying events.
func printer(level slog.Level, show func(*machine, value) string) func(*machine, value, call) value {
	const logSteps, longest = 2000, 4000
	return func(m *machine, _ value, c call) value {
		if !m.logs(level) {
			return nil
		}
		m.step(logSteps)
		b := m.builder()
		for i, arg := range c.args {
			b.add(separator(i, "", " "), show(m, arg))
		}
		if c.block != nil {
			b.add(show(m, m.yield(c.block)))
		}
		text := strings.TrimSuffix(b.String(), "\n")
		m.program.logger.Log(context.Background(), level, "a Ruby script logged a message",
			"text", text[:min(len(text), longest)], "file", m.at.source.File, "line", m.at.line)
		return nil
	}
}

func (m *machine) logs(level slog.Level) bool {
	return m.program.logger != nil && m.program.logger.Enabled(context.Background(), level)
}

func (l *library) addLogger() {
	var defs []def[value]
	levels := map[string]slog.Level{"trace": slog.LevelDebug, "debug": slog.LevelDebug, "info": slog.LevelInfo,
		"warn": slog.LevelWarn, "error": slog.LevelError, "fatal": slog.LevelError}
	for name, level := range levels {
		defs = append(defs,
			def[value]{name, 0, many, reads, printer(level, (*machine).toS)},
			def[value]{name + "?", 0, 0, reads, func(m *machine, _ value, _ call) value { return m.logs(level) }})
	}
	l.logger = l.singleton("LogStash::Logging::Logger", defs)
	console := l.singleton("IO", []def[value]{
		{"puts print", 0, many, reads, printer(slog.LevelInfo, (*machine).toS)},
		{"flush", 0, 0, reads, itself[value]},
	})
	l.setConstant("STDOUT", console)
	l.setConstant("STDERR", console)
}
