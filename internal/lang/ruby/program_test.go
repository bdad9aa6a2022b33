package ruby

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func compile(limits Limits, init, code string) (*Program, *Script) {
	p := NewProgram(limits)
	p.CompileInit(Source{File: "init", Line: 1, Text: init})
	return p, p.Compile(Source{File: "code", Line: 10, Text: code}, "event")
}

func open(t *testing.T, limits Limits, init, code string) *Script {
	t.Helper()
	p, script := compile(limits, init, code)
	if err := p.Open(sdk.Env{}); err != nil {
		t.Fatalf("%s; %s: %v", init, code, err)
	}
	t.Cleanup(p.Close)
	return script
}

func isLimitError(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Class == limitClass
}

func TestRunawayScriptsStopAtALimitWithoutAllocatingMuch(t *testing.T) {
	const cyclic, doubled = "a = []; a << a; h = {}; h[1] = h; ", "a = [1]; 60.times { a = [a, a] }; "
	for _, code := range []string{
		`loop {}`, `while true do end`, `begin; raise "x"; rescue; retry; end`, `(1..).each {}`, `(1..).to_a`, `[1].cycle {}`,
		`begin; loop {}; rescue Exception; ensure; loop {}; end`, `("a".."zzzzzzzzzz").to_a`, `1.0.step(1e99) {}`,
		`def f(n) f(n + 1) end; f(0)`, `f = -> { f.call }; f.call`, `h = Hash.new { |g, k| g[k + 1] }; h[0]`,
		`class A; def to_s; "#{self}" end; end; A.new.to_s`, `class B; def method_missing(*) nope end; end; B.new.x`,
		`"x" * 10**9`, `[0] * 10**9`, `Array.new(10**9)`, `"".ljust(10**9)`, `"%999999999d" % 1`, `"%.999999999d" % 1`, `[][10**9] = 1`,
		`s = "x"; loop { s << s }`, `s = "x"; loop { s = "#{s}#{s}" }`, `s = "x" * 9999; s.gsub(//, s)`, `s = "x" * 9999; ([s] * 9999).join`,
		`h = {}; i = 0; loop { h[i += 1] = i }`, `a = [1]; loop { a.concat(a) }`, `a = (1..99).to_a; a.product(a, a, a)`,
		`9 ** 9 ** 9`, `1 << 10**9`, `n = 3; loop { n *= n }`, `("9" * 99999).to_i`, `BigDecimal("1e999999999")`,
		`[""].pack("a999999999")`, `"".unpack("C999999999")`, `Time.now.strftime("%999999999N")`, `SecureRandom.hex(10**9)`,
		`YAML.load("[" + "1," * 99999 + "]")`, `Regexp.new("(a)" * 9999)`, `i = 0; loop { event.set("f#{i += 1}", "x" * 999) }`,
		`a = []; loop { a << LogStash::Event.new }`, `f = nil; loop { g = f; f = -> { g } }`, `loop { Class.new }`,
		cyclic + `a.inspect`, cyclic + `a.flatten`, cyclic + `a.hash`, cyclic + `a.join`, cyclic + `h.to_json`, cyclic + `a <=> [a, 1]`,
		cyclic + `b = []; b << b; a == b`, cyclic + `event.set("h", h)`, cyclic + `h.dig(*[1] * 9999)`, cyclic + `h.deep_merge!(h)`,
		doubled + `a.inspect`, doubled + `a.flatten`, doubled + `{ a => 1 }`, doubled + `event.set("a", a)`,
	} {
		script := open(t, Limits{Steps: 30_000, Bytes: 1 << 20, State: 1 << 20}, "", code)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := script.RunDetached(event.New())
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !isLimitError(err) || allocated > 8<<20 {
			t.Errorf("%s: allocated %d bytes, and ended with %v", code, allocated, err)
		}
	}
}

func TestOnlyScriptsThatCanChangeWhatTheyKeepAreSerial(t *testing.T) {
	const init = `@h = { "k" => ["v"] }; @s = "f"; @set = Set.new; LIST = [[]]; def first(x) x.first end; def add(x) x << 1 end`
	for code, want := range map[string]bool{
		`event.set("a", @h.fetch(event.get("b"), "?"))`:                          false,
		`out = []; @h.each { |k, v| out << k.upcase }; event.set(@s, out)`:       false,
		`a = event.get(@s); a << "x"; a.strip!; event.tag(@s); event.cancel`:     false,
		`h = LIST.zip(event.get("a")).to_h; event.set("h", h); add([])`:          false,
		`def own(x) x.gsub!("a", "b") end; own(event.get("a")); Time.now.utc`:    false,
		`l = @h["k"].dup; l << 1; l.uniq!; logger.info("x"); $1; $never_written`: false,
		`@n = 1`: true, `$n = 1`: true, `@@n = 1`: true, `@h["a"] = 1`: true, `@h["k"] << 1`: true, `@s.upcase!`: true,
		`x = @h; y = x; y.clear`: true, `LIST.each { |l| l << 1 }`: true, `first(LIST) << 1`: true, `add(LIST)`: true,
		`a = []; b = a; b << LIST; a[0] << 1`: true, `LIST.each(&:clear)`: true, `[LIST, [1]].inject(:concat)`: true,
		`@h.values.dup[0] << 1`: true, `a, b = LIST; a << 1`: true, `for l in LIST do l.pop end`: true, `@set.merge([1])`: true,
		`f = ->(x) { x << 1 }; f.call(LIST)`: true, `@s.send("clear")`: true, `(nil || @h).delete(1)`: true, `@h["k"] += [1]`: true,
		`x = [1].each { break LIST }; x << 1`: true, `x = catch(:a) { throw :a, LIST }; x << 1`: true, `{}.fetch(1, LIST) << 1`: true,
		`def each_list; yield LIST end; each_list { |l| l << 1 }`: true, `h = Hash.new(LIST); h[0] << 1`: true,
		`[1].each_with_object([]) { |_, a| a << LIST }[0] << 1`: true, `[1].map { LIST }.each { |l| l << 1 }`: true,
		`[1].map { LIST }.each_with_index.map { |l, _| l << 1 }`: true, `{ a: 1 }.merge({ a: LIST }) { |_, _, l| l << 1 }`: true,
	} {
		if got := open(t, DefaultLimits(), init, code).program.Serial(); got != want {
			t.Errorf("%s: serial is %v", code, got)
		}
	}
	for init, want := range map[string]bool{
		`n = 0; @f = -> { n += 1 }`:                        true,
		`l = []; @f = -> { l << 1 }`:                       true,
		`@f = Hash.new { |h, k| h[k] = 1 }`:                true,
		`s = [1].to_set; @f = -> { s.merge([2]) }`:         true,
		`s = [1].send(:to_set); @f = -> { s.merge([2]) }`:  true,
		`h = { "Settings" => 1 }; @f = -> { h.merge({}) }`: false,
		`n = 1; @f = -> { [n].map { |x| x + 1 } }`:         false,
	} {
		if got := open(t, DefaultLimits(), init, `@f[]`).program.Serial(); got != want {
			t.Errorf("%s: serial is %v", init, got)
		}
	}
}

func TestFullStateRefusesGrowthUntilTheScriptDeletes(t *testing.T) {
	const limit = 256 << 10
	script := open(t, Limits{Steps: 1e6, Bytes: 1 << 20, State: limit}, `@seen = {}; @n = 0`,
		`@n += 1; event.get("clear") ? @seen.clear : @seen[@n] = "x" * 1000; event.set("n", @n)`)
	stored := 0
	for ; script.Run(event.New()) == nil; stored++ {
		if stored > limit/1000 {
			t.Fatalf("%d entries of 1000 bytes were stored", stored)
		}
	}
	if err := script.Run(event.New()); stored < limit/2000 || !isLimitError(err) || !strings.Contains(err.Error(), "max_state") {
		t.Fatalf("after %d entries: %v", stored, err)
	}
	clearing, next := event.New(), event.New()
	clearing.Set(event.PathOf("clear"), event.Boolean(true))
	if err := errors.Join(script.Run(clearing), script.Run(next)); err != nil {
		t.Fatal(err)
	}
	if n, _ := next.Get(event.PathOf("n")).Int(); int(n) != stored+4 {
		t.Errorf("the count is %d after %d events", n, stored+4)
	}
}

func TestCheckFindsWhatIsMissingByLine(t *testing.T) {
	for code, want := range map[string]string{
		"\nrequire 'net/http'":               `code:11: the Ruby library "net/http" is not supported: use a filter plugin`,
		"\n\nevent.get('a').frobnicate":      "code:12: the Ruby method frobnicate is not supported: use a filter plugin",
		"[].map(&:frobnicate)":               "code:10: the Ruby method frobnicate is not",
		"File.write('a', 'b')":               "code:10: the Ruby method File.write is not",
		"File.delete('a')":                   "code:10: the Ruby method File.delete is not",
		"Socket.new(1)":                      "code:10: the Ruby method Socket.new is not",
		"system('date')":                     "code:10: the Ruby method system is not",
		"open('a')":                          "code:10: the Ruby method open is not",
		"Net::HTTP.get('a')":                 "code:10: the Ruby constant Net::HTTP is not",
		"$$":                                 "code:10: the Ruby variable $$ is not",
		"3i":                                 "complex numbers are not supported",
		"evnet.cancel":                       "code:10: evnet is neither a variable",
		"event.length":                       "code:10: the Ruby method event.length is not",
		"event['a'] = 1":                     "code:10: event[...] raises an exception",
		"/(/":                                "code:10: the regular expression /(/ cannot be used",
		"helper(LIMIT).size; S.new(1).a = 2": "",
		"defined?(Nope) && 1.respond_to?(:x) && 1.x": "",
	} {
		p, _ := compile(DefaultLimits(), "LIMIT = 1; S = Struct.new(:a); def helper(x) x end", code)
		faults := p.Check()
		if got := fmt.Sprint(faults); len(faults) != min(len(want), 1) || !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", code, got, want)
		}
	}
}

func TestCheckFindsUsesOfFilesThatCannotWork(t *testing.T) {
	expect := func(p *Program, want string) {
		t.Helper()
		if faults := p.Check(); len(faults) != min(len(want), 1) || !strings.Contains(fmt.Sprint(faults), want) {
			t.Errorf("got %v, want %q", faults, want)
		}
	}
	for _, read := range []string{
		"File.read", "File.exist?", "File.open", "File.foreach", "IO.readlines", "Dir.glob", "Dir.exist?", "CSV.foreach", "CSV.read",
		"JSON.load_file", "YAML.load_file",
	} {
		p, _ := compile(DefaultLimits(), read+"('a')", "File.basename('a')\n[1].each { "+read+"('a') }")
		expect(p, "code:11: "+read+" cannot run for an event: read files in init")
	}
	const writes = "s.rb:1: scripts cannot write files"
	for text, want := range map[string]string{
		"File.open('a', 'w')": writes, "File.new('a', 'r+')": writes, "File.open('a', mode: 'a') {}": writes,
		"File.open('a', 'r:UTF-8'); File.open('a', encoding: 'UTF-8')":    "",
		"def table; @t ||= File.read('a') end; def register(_) table end": "",
		"class Own; def filter; File.read('a') end; end":                  "",
		"def filter(event)\n@t ||= File.read('a')\nend":                   "s.rb:2: File.read cannot run for an event",
	} {
		p := NewProgram(DefaultLimits())
		p.CompileFile(Source{File: "s.rb", Line: 1, Text: text + "\ndef filter(event) [event] end"}, event.Value{})
		expect(p, want)
	}
}

// Each method gets awkward arguments. It may raise an exception or pass a limit, but never panic.
func TestNoMethodPanics(t *testing.T) {
	const samples = `[nil, true, 0, -1, 3, 2**62, -2**63, 2**70, 0.5, -1e300, 0 / 0.0, Rational(1, 3), BigDecimal("1.5"), "", "aé\xff", "%", "1.2.3.4",
		"UTF-16", :a, [], [1, [2, nil]], [[1, 2]], {}, { a: 1, "b" => [] }, 1..3, (..-9), ("a"..), /(a)|/, "ab".match(/(x)?b/), Set[1], [1].each,
		Time.at(0), Date.new(2000), DateTime.now, LogStash::Timestamp.now, IPAddr.new("::/0"), URI("a:b"), Addressable::URI.parse(""),
		Digest::MD5.new, Struct.new(:a).new, OpenStruct.new, RuntimeError.new, Class.new, proc { 1 }, LogStash::Event.new, ENV,
		CSV.parse("a\n1", headers: true)[0], Encoding::BINARY]`
	const rounds = 4
	script := open(t, Limits{Steps: 5000, Bytes: 1 << 20, State: 1 << 20}, "", "@serial = "+samples)
	p, random := script.program, rand.New(rand.NewPCG(1, 2))
	fresh := func() []value {
		if _, _, err := script.RunDetached(event.New()); err != nil {
			t.Fatal(err)
		}
		return p.main.get("@serial").(*array).items
	}
	try := func(receiver value, name string, values []value) {
		m := p.newMachine(script, false)
		defer m.release()
		m.event = &eventObject{e: event.New(), ownGroup: true}
		method, c := m.findMethod(receiver, name), call{}
		for range method.least + random.IntN(min(method.most-method.least, 3)+1) {
			c.args = append(c.args, values[random.IntN(len(values))])
		}
		if random.IntN(2) == 0 {
			c.block = m.nativeProc(func(*machine, []value) value { return values[random.IntN(len(values))] })
		}
		if err, ok := errors.AsType[*Error](m.protect(func() { m.invoke(method, receiver, c) })); ok && err.Class == internalClass {
			t.Errorf("%T.%s%#v: %.900v", receiver, name, c.args, err)
		}
	}
	m := p.newMachine(script, false)
	receivers := len(fresh())
	for i := range receivers {
		for _, c := range m.classOf(fresh()[i]).ancestors {
			values := fresh()
			for _, name := range slices.Sorted(maps.Keys(c.methods)) {
				for range rounds {
					if name != "freeze" {
						try(values[i], name, values)
					}
				}
			}
		}
	}
	for _, className := range slices.Sorted(maps.Keys(p.lib.classes)) {
		c, values := p.lib.classes[className], fresh()
		for _, name := range slices.Sorted(maps.Keys(c.meta.methods)) {
			for range 4 * rounds {
				try(c, name, values)
			}
		}
	}
}
