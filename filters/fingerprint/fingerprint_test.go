package fingerprint

import (
	"regexp"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
)

func TestMethods(t *testing.T) {
	const inPlace = "target = 'message'\n"
	filtertest.Check(t, Spec(), []filtertest.Case{
		{Name: "SHA1 of the message by default", In: `abc`, Want: `{"message":"abc","event":{"hash":"a9993e364706816aba3e25717850c26c9cd0d89d"}}`},
		{Name: "a key makes an HMAC", Settings: inPlace + "method = 'sha256'\nkey = 'k'\nbase64encode = true", In: `abc`, Want: `{"message":"NC5RnOCtbAOja5jus/HRMNtIE7nfTRFg7aSI1xLceO4="}`},
		{
			Name:     "fields are concatenated by name: |[b][c]|2|a|x|none||",
			Settings: inPlace + "method = 'MD5'\nfields = ['none', 'a', '[b][c]']\nremove = ['a', 'b']",
			In:       `{"a":"x","b":{"c":2}}`,
			Want:     `{"message":"ddcb998bf38664d15a9b661de21daecb"}`,
		},
		{
			Name:     "all fields are taken in the order of their keys",
			Settings: inPlace + "method = 'MD5'\nall_fields = true\nremove = ['a', 'b', '@timestamp']",
			In:       `{"b":"z","a":{"y":1,"x":[{"q":2,"p":1}]}}`,
			Want:     `{"message":"ff279cc1dd1c02a9754cffcd44860780"}`,
		},
		{Name: "a list gives a list", Settings: inPlace + "method = 'MD5'", In: `{"message":[1,"1"]}`, Want: `{"message":["c4ca4238a0b923820dcc509a6f75849b","c4ca4238a0b923820dcc509a6f75849b"]}`},
		{
			Name:     "MURMUR3",
			Settings: inPlace + "method = 'MURMUR3'",
			In:       `{"message":["","test","The quick brown fox jumps over the lazy dog"]}`,
			Want:     `{"message":[0,3127628307,776992547]}`,
		},
		{Name: "a network", Settings: inPlace + "method = 'IPV4_NETWORK'\nkey = 16", In: `1.2.3.4`, Want: `{"message":"1.2.0.0"}`},
		{Name: "needs an address", Settings: inPlace + "method = 'IPV4_NETWORK'\nkey = 16", In: `x`, Want: `{"message":"x","tags":["_fingerprintfailure"]}`},
		{Name: "punctuation", Settings: inPlace + "method = 'PUNCTUATION'", In: `a=[é €1].`, Want: `{"message":"=[€]."}`},
		{Name: "a missing field is left alone", In: `{}`, Want: `{}`},
	})
}

func TestUUIDsAreOfVersion4AndDiffer(t *testing.T) {
	filter := settingstest.Build(t, Spec(), "method = 'UUID'\ntarget = 'id'")
	a, b := filtertest.Run(t, filter, "{}"), filtertest.Run(t, filter, "{}")
	if a == b || !regexp.MustCompile(`^\{"id":"\w{8}-\w{4}-4\w{3}-[89ab]\w{3}-\w{12}"\}$`).MatchString(a) {
		t.Error(a, b)
	}
}

func TestMistakesNameTheirSetting(t *testing.T) {
	filtertest.CheckRefusals(t, Spec(), map[string]string{
		"method = 'IPV4_NETWORK'":       "key: must be the length",
		"method = 'MURMUR3'\nkey = 'k'": "key: has no effect",
		"fields = ['a', 'b..c']":        "fields.1",
		"fields = []":                   "cannot be empty",
	})
}

func TestHashingAllocatesNothing(t *testing.T) {
	filtertest.CheckNoAllocations(t, Spec(), "method = 'SHA256'\nkey = 'k'\nfields = ['a', 'b']", `{"a":"x","b":1}`)
}
