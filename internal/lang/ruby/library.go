package ruby

import (
	"strings"
	"sync"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// library is the built-in classes. It is made when the first script is compiled.
type library struct {
	classes   map[string]*class // by full name
	constants map[string]value  // of the top level
	core      [coreClasses]*class
	object    *class
	kernel    *class
	// traits has those of all the methods with a name, and so says which names exist.
	traits map[string]traits

	logger        *instance
	newEventBlock *proc
	keys          keyHasher
	regexps       regexpCache
}

var builtins = sync.OnceValue(func() *library {
	l := &library{classes: map[string]*class{}, constants: map[string]value{}, traits: map[string]traits{}, keys: newKeyHasher()}
	l.object = l.class("Object", nil)
	l.object.extensible = true
	l.kernel = l.module("Kernel")
	l.class("Class", l.class("Module", l.object))
	comparable, enumerable := l.module("Comparable"), l.module("Enumerable")
	numeric := l.class("Numeric", l.object, comparable)
	l.core = [coreClasses]*class{
		coreNil:     l.class("NilClass", l.object),
		coreTrue:    l.class("TrueClass", l.object),
		coreFalse:   l.class("FalseClass", l.object),
		coreInteger: l.class("Integer", numeric),
		coreFloat:   l.class("Float", numeric),
		coreString:  l.class("String", l.object, comparable),
		coreSymbol:  l.class("Symbol", l.object, comparable),
		coreArray:   l.class("Array", l.object, enumerable),
		coreHash:    l.class("Hash", l.object, enumerable),
		coreEvent:   l.class("LogStash::Event", l.object),
	}
	for _, add := range []func(){
		l.addExceptions, l.addObject, l.addKernel, l.addClasses, l.addProc, l.addStruct, l.addComparable,
		l.addNumeric, l.addInteger, l.addFloat, l.addFractions, l.addMath,
		l.addString, l.addStringEdits, l.addStringSearches, l.addStringTransforms, l.addEncoding, l.addSymbol, l.addPack, l.addRegexp,
		l.addEnumerable, l.addAggregates, l.addEnumerator, l.addArray, l.addArrayEdits, l.addHash, l.addHashEdits, l.addRange, l.addSet,
		l.addTime, l.addDate, l.addTimestamp, l.addEvent, l.addTask, l.addLogger, l.addScriptTests,
		l.addJSON, l.addYAML, l.addCSV, l.addIPAddr, l.addSocket, l.addURI, l.addCGI, l.addDigest, l.addBase64, l.addRandom,
		l.addFile, l.addEnv, l.addConcurrent, l.addCache,
	} {
		add()
	}
	return l
})

func (l *library) asset() sdk.Asset {
	const tables = 512 << 10
	return sdk.Asset{ID: l, Size: tables}
}

func (l *library) class(name string, parent *class, modules ...*class) *class {
	c := newClass(name, parent)
	c.extensible = false
	c.header = header{frozen: true, mark: permanent}
	c.meta.header = c.header
	for _, module := range modules {
		c.include(module)
	}
	l.classes[name] = c
	l.setConstant(name, c)
	return c
}

// module returns the class or module of that name, and makes a module if there is none.
func (l *library) module(name string) *class {
	if l.classes[name] == nil {
		l.class(name, nil).module = true
	}
	return l.classes[name]
}

// setConstant takes a full name, such as Float::NAN.
func (l *library) setConstant(name string, v value) {
	if object, ok := v.(mutable); ok {
		*object.head() = header{frozen: true, mark: permanent}
	}
	i := strings.LastIndex(name, "::")
	if i < 0 {
		l.constants[name] = v
		return
	}
	owner := &l.module(name[:i]).constants
	owner.names = append(owner.names, name[i+2:])
	owner.values = append(owner.values, v)
}

// functions defines methods of a class or a module itself.
func (l *library) functions(name string, defs []def[value]) { define(l, l.module(name).meta, defs) }

// singleton returns the only object of a class.
func (l *library) singleton(className string, defs []def[value]) *instance {
	c := l.class(className, l.object)
	define(l, c, defs)
	return &instance{header: header{frozen: true, mark: permanent}, class: c}
}

// provides reports whether a require names something that is built in. Nothing needs to be required.
func provides(feature string) bool {
	const features = " addressable addressable/uri base64 bigdecimal bigdecimal/util cgi cgi/escape cgi/util concurrent csv date " +
		"deep_merge digest digest/md5 digest/sha1 digest/sha2 erb ipaddr json logger logstash/event logstash/json " +
		"logstash/namespace logstash/timestamp lru_redux lru_reredux monitor openssl ostruct pp psych resolv rubygems securerandom set socket thread time uri " +
		"yaml zlib "
	return strings.Contains(features, " "+strings.TrimSuffix(feature, ".rb")+" ")
}
