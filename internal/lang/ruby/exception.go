package ruby

import (
	"fmt"
	"strings"
)

// messageField is the variable of an exception that has its message. No script can spell it.
const messageField = "message"

func (m *machine) raiseFunction(_ value, c call) value {
	c, _ = c.options()
	if !c.has(0) && m.lastError != nil {
		panic(m.lastError)
	}
	thrown := c.or(0, m.str("unhandled exception"))
	switch first := thrown.(type) {
	case *str:
		thrown = m.send(m.lib.classes["RuntimeError"], "new", first)
	case *class:
		at := m.at
		thrown = m.send(first, "new", c.args[1:min(len(c.args), 2)]...)
		m.at = at
	}
	exception, ok := thrown.(*instance)
	if !ok || !m.isA(exception, m.lib.classes["Exception"]) {
		m.raise("TypeError", "exception class/object expected")
	}
	m.throw(exception)
	return nil
}

func (l *library) addExceptions() {
	// Each line has a class and those that descend from it.
	const families = `Object Exception
		Exception StandardError ScriptError SystemStackError NoMemoryError
		ScriptError LoadError NotImplementedError SyntaxError
		StandardError ArgumentError EncodingError IOError IndexError LocalJumpError NameError RangeError RegexpError RuntimeError
		StandardError SocketError SystemCallError TypeError ZeroDivisionError JSON::JSONError URI::Error Zlib::Error
		StandardError Addressable::URI::InvalidURIError LogStash::Error LogStash::TimestampParserError
		ArgumentError Date::Error IPAddr::Error Math::DomainError
		EncodingError Encoding::UndefinedConversionError Encoding::InvalidByteSequenceError Encoding::ConverterNotFoundError
		IOError EOFError
		IndexError KeyError StopIteration
		NameError NoMethodError
		RangeError FloatDomainError
		RuntimeError FrozenError CSV::MalformedCSVError Psych::SyntaxError
		SystemCallError Errno::ENOENT Errno::EACCES
		JSON::JSONError JSON::ParserError JSON::GeneratorError
		LogStash::Error LogStash::Json::ParserError LogStash::ConfigurationError
		IPAddr::Error IPAddr::InvalidAddressError IPAddr::AddressFamilyError
		IPAddr::InvalidAddressError IPAddr::InvalidPrefixError
		URI::Error URI::InvalidURIError`
	// These have errors among their constants, so they must be classes by now.
	l.class("Date", l.object, l.classes["Comparable"])
	l.class("IPAddr", l.object, l.classes["Comparable"])
	l.class("Encoding", l.object)
	l.class("Addressable::URI", l.object)
	for line := range strings.Lines(families) {
		names := strings.Fields(line)
		for _, name := range names[1:] {
			l.class(name, l.classes[names[0]]).extensible = true
		}
	}
	define(l, l.classes["Exception"], []def[*instance]{
		{"initialize", 0, 1, reads, func(m *machine, e *instance, c call) value {
			m.setField(e, messageField, c.arg(0))
			return e
		}},
		{"to_s", 0, 0, reads, func(m *machine, e *instance, _ call) value {
			if message := e.get(messageField); message != nil {
				return m.str(m.toS(message))
			}
			return m.str(e.class.name)
		}},
		{"message full_message", 0, 0, reads, func(m *machine, e *instance, _ call) value { return m.send(e, "to_s") }},
		{"inspect", 0, 0, reads, func(m *machine, e *instance, _ call) value { return m.str("#<" + e.class.name + ": " + m.toS(e) + ">") }},
		{"cause", 0, 0, reads, func(*machine, *instance, call) value { return nil }},
		{"backtrace", 0, 0, reads, func(m *machine, e *instance, _ call) value {
			if m.lastError == nil || m.lastError.exception != e {
				return nil
			}
			return m.array(m.str(fmt.Sprintf("%s:%d", m.lastError.at.source.File, m.lastError.at.line)))
		}},
	})
}
