[1 + 2 * 3, -2 ** 2, (-2) ** 2, 2 ** 3 ** 2, -1.abs, 7 - -1, 1 | 2 & 3, 1 << 2 + 1, !1 == 2] #=> [7, -4, 4, 512, 1, 8, 3, 8, false]
a = 10; [a -1, a - 1, a /2, a %3, a *2] #=> [9, 9, 5, 1, 20]
[0xff, 0b11, 0o17, 017, 1_000, 1e3, 1.5e-2, ?a, 123456789012345678901234567890] #=> [255, 3, 15, 15, 1000, 1000.0, 0.015, "a", 123456789012345678901234567890]
["a\tb\x41\u00e9\u{1F600}\101\e", 'a\tb\'\\', %q(a(b)c), %Q[#{1 + 1}], "a" 'b', "#{"in#{1}ner"}"] #=> ["a\tbAé😀A\e", "a\\tb'\\", "a(b)c", "2", "ab", "in1ner"]
[%w[a b\ c], %i[a b], %W[a#{1} b], :"a b", :a?, :[]=, :+, :a=] #=> [["a", "b c"], [:a, :b], ["a1", "b"], :"a b", :a?, :[]=, :+, :a=]
@v = 1; $case_global = 2; "#@v #$case_global #{} \#{x}" #=> "1 2  \#{x}"
x = [<<~A, <<-B].map(&:lines)
  one #{1 + 1}
    two
A
  three
  B
x #=> [["one 2\n", "  two\n"], ["  three\n"]]
{ a: 1, "b c": 2, 3 => 4, **{ d: 5 }, if: 6 } #=> {:a=>1, :"b c"=>2, 3=>4, :d=>5, :if=>6}
x = 1; y = 2; { x:, y: } #=> {:x=>1, :y=>2}
a, (b, *c), d = 1, [2, 3, 4], 5; *e, f = 6, 7, 8; g, h = 9; i = 1, 2; [a, b, c, d, e, f, g, h, i] #=> [1, 2, [3, 4], 5, [6, 7], 8, 9, nil, [1, 2]]
a = [1, 2]; a[0], a[1] = a[1], a[0]; h = {}; h[:k] ||= []; h[:k] <<= 1; n = nil; n &&= 1; [a, h, n] #=> [[2, 1], {:k=>[1]}, nil]
x = nil; [x&.length, x.to_a, (x ? 1 : 2), (x.nil? ? :a : :b), (not x), (x or 3), (1 and 2)] #=> [nil, [], 2, :a, true, 3, 2]
v = "s"; [(v.is_a?String and true), (v.is_a? Integer)] #=> [true, false]
r = []; i = 0; while i < 9 do i += 1; next if i.odd?; break if i > 6; r << i end; r #=> [2, 4, 6]
r = []; for a, b in [[1, 2], [3, 4]] do r << a + b end; [r, a] #=> [[3, 7], 3]
i = 5; begin i += 1 end until i > 0; i -= 1 while i > 3; i #=> 3
x = while true do break 7 end; y = loop { break 8 }; z = [1, 2].each { |n| break n * 9 }; [x, y, z] #=> [7, 8, 9]
[1, "a", nil, 2.5, :s, [1]].map { |v| case v when Integer, Float then :num when /a/ then :re when nil then :nil when *[:s, :t] then :sym else :other end } #=> [:num, :re, :nil, :num, :sym, :other]
case when 1 > 2 then :a when 2 > 1 then :b end #=> :b
unless false then 1 else 2 end + if false then 1 elsif true then 10 end #=> 11
def case_args(a, b = a * 2, *c, d, e: 5, **f, &g) [a, b, c, d, e, f, g&.call] end; [case_args(1, 2), case_args(1, 2, 3, 4, e: 6, z: 7) { 8 }] #=> [[1, 2, [], 2, 5, {}, nil], [1, 2, [3], 4, 6, {:z=>7}, 8]]
def case_arity(a) a end; case_arity(1, 2) #=> raises ArgumentError
def case_keyword(a:) a end; case_keyword #=> raises ArgumentError
def case_short(x) = x * 2; case_short 4 #=> 8
def case_find(list) list.each { |x| [1].each { return x if x > 1 } }; :none end; [case_find([1, 2, 3]), case_find([])] #=> [2, :none]
def case_or(x) y = x || (return :early); [y] end; [case_or(nil), case_or(1)] #=> [:early, [1]]
def case_yield; block_given? ? yield(1, 2) : __method__ end; [case_yield, case_yield { |a| a }, case_yield { |*a| a }, case_yield { _1 + _2 }] #=> [:case_yield, 1, [1, 2], 3]
def case_counter; n = 0; -> { n += 1 } end; a = case_counter; b = case_counter; a.call; a.(); [a[], b.call] #=> [3, 1]
procs = (1..3).map { |i| proc { i } }; [9].each { |x| x }; procs.map(&:call) #=> [1, 2, 3]
[proc { |a, b| [a, b] }.call([1, 2]), proc { |a, | a }.call([1, 2]), lambda { return 1 }.call, ->(a, b = 2) {}.arity, proc {}.lambda?] #=> [[1, 2], 1, 1, -2, false]
->(a) { a }.call(1, 2) #=> raises ArgumentError
double = ->(x) { x * 2 }; [(double >> :succ.to_proc).call(3), (double << double).call(1), [1].map(&1.method(:+)), 3.send(:-, 1)] #=> [7, 4, [2], 2]
log = []; r = begin; log << 1; raise IOError, "x"; rescue TypeError, IOError => e; log << e.message << $!.class; 5; else log << :no; ensure log << 2; end; [r, log] #=> [5, [1, "x", IOError, 2]]
n = 0; begin; n += 1; raise "again" if n < 3; n; rescue; retry; end #=> 3
x = Integer("z") rescue -1; x #=> -1
begin; begin; raise KeyError; rescue; raise; end; rescue IndexError => e; [e.class, e.message, e.inspect]; end #=> [KeyError, "KeyError", "#<KeyError: KeyError>"]
def case_ensure(log) yield; ensure log << :done end; l = []; [1].each { case_ensure(l) { next } }; [1].each { case_ensure(l) { break } }; l #=> [:done, :done]
catch(:out) { 5.times { |i| throw :out, i if i == 3 }; :never } #=> 3
a = 1; [defined?(a), defined?(nope), defined?(String), defined?(Nope), defined?(@nope), defined?(puts), defined?(a.succ), defined?(1)] #=> ["local-variable", nil, "constant", nil, nil, "method", "method", "expression"]
class CaseError < StandardError; def initialize(code) super("code #{code}") end; end; begin; raise CaseError.new(4); rescue CaseError => e; e.message; end #=> "code 4"
module CaseGreets; def greet; "hi #{name}" end; end
class CaseBase; include CaseGreets; include Comparable; attr_accessor :name; @@made = 0; LIMIT = 3
  def initialize(name) @name = name; @@made += 1 end
  def <=>(other) name <=> other.name end
  def self.made; @@made end
  class << self; def limit; LIMIT end; end
  alias title name
  private
  def to_s; name end
end
class CaseChild < CaseBase; def greet; super + "!" end; def initialize(name) super; @extra = 1 end; end
c = CaseChild.new("b"); c.name += "c"; [c.greet, c > CaseBase.new("a"), CaseBase.made, CaseChild.limit, c.title, CaseChild.superclass, CaseChild < CaseBase, c.is_a?(CaseGreets), CaseBase::LIMIT] #=> ["hi bc!", true, 2, 3, "bc", CaseBase, true, true, 3]
class CaseList; include Enumerable; def each; yield 3; yield 1; yield 2; end; end; l = CaseList.new; [l.sort, l.first(2), l.include?(1), l.each_slice(2).to_a, l.min] #=> [[1, 2, 3], [3, 1], true, [[3, 1], [2]], 1]
module CaseTools; module_function; def twice(x) x * 2 end; end; CaseTools.twice(4) #=> 8
class String; def case_shout; upcase + "!" end; end; "a".case_shout #=> "A!"
class CaseKey; attr_reader :k; def initialize(k) @k = k end; def hash; k.hash end; def eql?(o) k == o.k end; end; { CaseKey.new(1) => :found }[CaseKey.new(1)] #=> :found
CasePoint = Struct.new(:x, :y) { def sum; x + y end }; p1 = CasePoint.new(1, 2); p1.y = 5; [p1.sum, p1.to_a, p1.to_h, p1 == CasePoint.new(1, 5), p1[:x], p1[1], p1.members, p1] #=> [6, [1, 5], {:x=>1, :y=>5}, true, 1, 5, [:x, :y], #<struct CasePoint x=1, y=5>]
o = OpenStruct.new(a: 1); o.b = 2; [o.a, o[:b], o.c, o.to_h] #=> [1, 2, nil, {:a=>1, :b=>2}]
[1.then { _1 + 1 }, 1.tap { 2 }, nil.to_s, nil & true, true ^ true, false | nil, 1.respond_to?(:+), "a".instance_of?(String), :a.frozen?, 1.itself, Mutex.new.synchronize { 3 }] #=> [2, 1, "", false, false, false, true, true, true, 1, 3]
[1].freeze << 2 #=> raises FrozenError
nil + 1 #=> raises NoMethodError
["ab" =~ /(a)(b)(x)?/ && $+, "a" =~ /a/ && $+, "a" =~ /(x)/ || $+] #=> ["b", nil, nil]
