package mutate

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func TestOperations(t *testing.T) {
	long := strings.Repeat("a", 20_000)
	filtertest.Check(t, Spec(), []filtertest.Case{
		{
			Name:     "set takes templates and typed constants, and keeps siblings",
			Settings: `set = { a.b = "%{n}!", "[c.d]" = 5, e = [true], f = "" }`,
			In:       `{"n":1,"a":{"z":0}}`,
			Want:     `{"n":1,"a":{"z":0,"b":"1!"},"c.d":5,"e":[true],"f":""}`,
		},
		{
			Name: "coerce fills nulls and update needs the field",
			Settings: `coerce = { a = "x", b = "x", c = "x" }
				update = { b = "y", d = "y" }`,
			In:   `{"a":null,"b":1}`,
			Want: `{"a":"x","b":"y"}`,
		},
		{
			Name:     "a field can be renamed into itself",
			Settings: `rename = { host = "host.name", missing = "x", "a.b" = "c" }`,
			In:       `{"host":"web","a":{"b":1}}`,
			Want:     `{"a":{},"host":{"name":"web"},"c":1}`,
		},
		{
			Name: "a rename that is blocked loses nothing and skips the rest",
			Settings: `rename = { a = "b.c" }
				remove = ["a"]`,
			In:   `{"b":2,"a":1}`,
			Want: `{"b":2,"a":1,"tags":["_mutate_error"]}`,
		},
		{
			Name: "the order is fixed, whatever the config's",
			Settings: `remove = ["b"]
				copy = { b = "c" }
				convert = { b = "integer" }
				set = { b = "%{b}0" }
				rename = { a = "b" }`,
			In:   `{"a":"4"}`,
			Want: `{"c":40}`,
		},
		{
			Name:     "integers",
			Settings: `convert = { a = "integer", b = "integer_eu" }`,
			In:       `{"a":["1,000"," -7 ","1.9",true,2.5,"0x1A","1e3",null,"123456789012345678901"],"b":"1.000,9"}`,
			Want:     `{"a":[1000,-7,1,1,2,26,1000,null,123456789012345678901],"b":1000}`,
		},
		{
			Name:     "floats, strings and booleans",
			Settings: `convert = { a = "float", b = "float_eu", c = "string", d = "boolean" }`,
			In:       `{"a":["1,000.5",3,false],"b":"1.000,5","c":[1.50,true,{}],"d":["Yes",0,"","maybe"]}`,
			Want:     `{"a":[1000.5,3.0,0.0],"b":1000.5,"c":["1.50","true",{}],"d":[true,false,false,"maybe"]}`,
		},
		{
			Name:     "commas between thousands",
			Settings: `convert = { a = "int", b = "int_eu" }`,
			In:       `{"a":["-1,234,567.5","+12,345","12,34,567"],"b":"1.234.567,5"}`,
			Want:     `{"a":[-1234567,12345,1234567],"b":1234567}`,
		},
		{
			Name:     "any other comma is no number",
			Settings: `convert = { a = "float", b = "float_eu" }`,
			In:       `{"a":["1,5","0,125","1,2345","1234,567","1.234,5","1,234.5,6",",123","1,","1,,234","1,2,345","1,234,56,789"],"b":"1.5"}`,
			Want:     `{"a":["1,5","0,125","1,2345","1234,567","1.234,5","1,234.5,6",",123","1,","1,,234","1,2,345","1,234,56,789"],"b":"1.5","tags":["_mutate_error"]}`,
		},
		{
			Name:     "text that is no number is kept and tagged",
			Settings: `convert = { a = "float" }`,
			In:       `{"a":["1","NaN"]}`,
			Want:     `{"a":["1","NaN"],"tags":["_mutate_error"]}`,
		},
		{
			Name: "and the rest goes on, as it does in Logstash",
			Settings: `convert = { a = "float", b = "integer" }
				lowercase = ["c"]
				remove = ["password"]`,
			In:   `{"a":"-","b":"2","c":"X","password":"p"}`,
			Want: `{"a":"-","b":2,"c":"x","tags":["_mutate_error"]}`,
		},
		{
			Name:     "gsub has groups and templates, and an event's backslashes are text",
			Settings: `gsub = [{ field = "a", pattern = '(\d)-(\d)', replacement = '\2%{b}\1\\' }, { field = "c", pattern = '(?<x>é)', replacement = '\k<x>\0' }]`,
			In:       `{"a":"1-2 3-4","b":"\\1","c":["é.",5]}`,
			Want:     `{"a":"2\\11\\ 4\\13\\","b":"\\1","c":["éé.",5]}`,
		},
		{
			Name:     "gsub treats empty matches as Ruby does",
			Settings: `gsub = [{ field = "message", pattern = 'b*', replacement = "-" }]`,
			In:       `ébc`,
			Want:     `{"message":"-é--c-"}`,
		},
		{
			Name:     "gsub cannot square a field's size",
			Settings: `gsub = [{ field = "message", pattern = 'a', replacement = "%{message}" }]`,
			In:       long,
			Want:     `{"message":"` + long + `","tags":["_mutate_error"]}`,
		},
		{
			Name:     "gsub cannot take quadratic time",
			Settings: `gsub = [{ field = "message", pattern = 'a.*b|a' }]`,
			In:       long,
			Want:     `{"message":"` + long + `","tags":["_mutate_error"]}`,
		},
		{
			Name: "case and white space",
			Settings: `uppercase = ["a"]
				capitalize = ["b"]
				lowercase = ["c"]
				strip = ["c"]`,
			In:   `{"a":["é",1],"b":"éCOLE X","c":" AB\n"}`,
			Want: `{"a":["É",1],"b":"École x","c":"ab"}`,
		},
		{
			Name: "split and join",
			Settings: `split = { a = ",", b = " ", c = "," }
				join = { d = "+" }`,
			In:   `{"a":",x,,y,,","b":" x \t y","c":"","d":[1,null,"z"]}`,
			Want: `{"a":["","x","","y"],"b":["x","y"],"c":[],"d":"1++z"}`,
		},
		{
			Name:     "merge",
			Settings: `merge = { a = ["b", "none"], o = "p" }`,
			In:       `{"a":"x","b":[1,2],"o":{"k":1,"l":1},"p":{"l":2}}`,
			Want:     `{"a":["x",1,2],"b":[1,2],"o":{"k":1,"l":2},"p":{"l":2}}`,
		},
		{
			Name:     "an object cannot be merged with a list",
			Settings: `merge = { a = "b" }`,
			In:       `{"a":[1],"b":{"k":1}}`,
			Want:     `{"a":[1],"b":{"k":1},"tags":["_mutate_error"]}`,
		},
		{
			Name: "compute sees converted fields",
			Settings: `convert = { s = "float" }
				compute = { ms = "int(s * 1000)", slow = "ms > 1000", none = "missing" }`,
			In:   `{"s":"1.5"}`,
			Want: `{"s":1.5,"ms":1500,"slow":true}`,
		},
		{
			Name:     "a failing expression is tagged",
			Settings: `compute = { b = "a * 2" }`,
			In:       `{"a":"x"}`,
			Want:     `{"a":"x","tags":["_mutate_error"]}`,
		},
		{
			Name: "fields and tags are added and removed",
			Settings: `add_fields = { a = "%{b}", c = 1 }
				add_tags = ["new", "is_%{b}", "keep"]
				remove_tags = ["old"]`,
			In:   `{"a":"x","b":"y","tags":["old","keep"]}`,
			Want: `{"a":["x","y"],"b":"y","tags":["keep","new","is_y"],"c":1}`,
		},
	})
}

func TestMistakesNameTheirSetting(t *testing.T) {
	filtertest.CheckRefusals(t, Spec(), map[string]string{
		`set = { a = "%{b" }`:                                         "set.a: template",
		`set = { "a_%{b}" = "c" }`:                                    "cannot be a template",
		`rename = { a = "%{b}" }`:                                     "cannot be a template",
		`remove = ["%{b}"]`:                                           "cannot be a template",
		`convert = { a = "number" }`:                                  "convert.a",
		`compute = { a = "1 +" }`:                                     "compute.a",
		`gsub = [{ field = "a", pattern = '(.)\1' }]`:                 "gsub.0.pattern: a reference",
		`gsub = [{ field = "a", pattern = '.', replacement = '\1' }]`: `gsub.0.replacement: the pattern has no group \1`,
	})
}

func TestCommonOperationsAllocateNothing(t *testing.T) {
	filtertest.CheckNoAllocations(t, Spec(), `
		set = { env = "prod", id = "%{a}-%{n}" }
		rename = { a = "b.c" }
		convert = { n = "integer", f = "float", ok = "boolean" }
		gsub = [{ field = "path", pattern = '\d+', replacement = "N" }]
		lowercase = ["b.c"]
		split = { list = "," }
		remove = ["x"]
		add_tags = ["seen"]`, `{"a":"AB","n":"12","f":"1.5","ok":"yes","path":"/1/2","list":"a,b","x":1}`)
}

func TestAFailureNamesTheOperationAndItsCause(t *testing.T) {
	filtertest.CheckReasons(t, Spec(), []filtertest.Row{
		{"convert", `convert = { a = "integer", b = "float" }`, `{"a":"-","b":"x"}`,
			`convert a: "-" is not of the type integer; convert b: "x" is not of the type float`},
		{"no tags", "convert = { a = 'integer' }\ntag_on_failure = []", `{"a":"-"}`, `convert a: "-" is not of the type integer`},
		{"rename", `rename = { a = "host.name" }`, `{"a":1,"host":"web"}`, `rename a: cannot set host.name, because host is "web", not an object`},
		{"set", `set = { "a.b" = 1 }`, `{"a":[1]}`, `set a.b: cannot set a.b, because a is [1], not an object`},
		{"merge", `merge = { a = "b" }`, `{"a":{"k":1},"b":2}`, `merge a: an object can be merged only with another object`},
		{"success", `convert = { a = "integer" }`, `{"a":"1"}`, ""},
	})
}

func TestAFailureThatNobodyAsksAboutAllocatesNothing(t *testing.T) {
	filtertest.CheckNoAllocations(t, Spec(), `rename = { a = "host.name" }`, `{"a":1,"host":"web"}`)
}
