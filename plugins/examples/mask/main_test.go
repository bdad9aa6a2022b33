package main

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/plugins/sdk/sdktest"
)

func TestSecretsAreHiddenAndTheRestIsKept(t *testing.T) {
	filter := sdktest.OpenFilter(t, spec(), `replacement = "X"`+"\n"+`patterns = ['pin (\d+)', '\d{4}-\d{4}-\d{4}']`)
	for in, want := range map[string]string{
		`nothing to hide`:                   `{"message":"nothing to hide"}`,
		`GET /?user=ann&Password=abc&x=1`:   `{"message":"GET /?user=ann&Password=X&x=1"}`,
		`sent {"api_key": "a \" b", "n":1}`: `{"message":"sent {\"api_key\": X, \"n\":1}"}`,
		`Authorization: Basic YTpi next`:    `{"message":"Authorization: X next"}`,
		`postgres://ann:p@ss@db/logs`:       `{"message":"postgres://ann:X@db/logs"}`,
		`pin 1234, card 1111-2222-3333`:     `{"message":"pin X, card X"}`,

		`{"db_password":7,"n":1.50,"token":"t"}`:                         `{"db_password":"X","n":1.50,"token":"X"}`,
		`{"a":{"z":1e400,"l":["secret=s",{"Token":{}}],"e":[]},"b":[1]}`: `{"a":{"z":1e400,"l":["secret=X",{"Token":"X"}],"e":[]},"b":[1]}`,
	} {
		events, err := filter.Apply(in)
		if got := sdktest.JSON(events); err != nil || len(got) != 1 || got[0] != want {
			t.Errorf("%s\n got %s (%v)\nwant %s", in, got, err, want)
		}
	}
}

func TestABadPatternIsNamed(t *testing.T) {
	if err := sdktest.Check(t, spec(), `patterns = ["a", "("]`); err == nil || !strings.HasPrefix(err.Error(), "patterns.1: ") {
		t.Errorf("got %v, want an error for patterns.1", err)
	}
}
