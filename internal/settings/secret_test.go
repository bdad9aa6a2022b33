package settings

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/plugins/sdk"
)

type secretSettings struct {
	Name    string                `toml:"name"`
	Tokens  []sdk.Secret          `toml:"tokens"`
	Headers map[string]sdk.Secret `toml:"headers"`
	Auth    struct {
		Password sdk.Secret `toml:"password"`
	} `toml:"auth"`
}

type object = map[string]any

func folderWithSecret(t *testing.T, text string) Options {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "secret"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Options{Dir: dir}
}

func TestSecretsComeFromFilesHoweverThoseAreSaved(t *testing.T) {
	for _, saved := range []string{"p w ", "p w \n", "\ufeffp w \r\n\r\n", "\xff\xfep\x00 \x00w\x00 \x00\r\x00\n\x00"} {
		table := object{
			"tokens":  []any{"plain", object{"file": "secret"}},
			"headers": object{"Authorization": object{"file": "secret"}, "file": "text"},
			"auth":    object{"password": object{"file": "secret"}},
		}
		var got secretSettings
		if err := Decode(table, &got, folderWithSecret(t, saved)); err != nil {
			t.Fatal(err)
		}
		want := secretSettings{Tokens: []sdk.Secret{"plain", "p w "}, Headers: map[string]sdk.Secret{"Authorization": "p w ", "file": "text"}}
		want.Auth.Password = "p w "
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%q was read as %q", saved, string(got.Auth.Password))
		}
	}
}

func TestASecretThatCannotBeReadIsAnError(t *testing.T) {
	for want, table := range map[string]object{
		"tokens.file: cannot read the secret: stat ": {"tokens": object{"file": "absent"}},
		"secret is empty":       {"tokens": object{"file": "secret"}},
		"is not a regular file": {"tokens": object{"file": "."}},
		`or { file = "PATH" }`:  {"tokens": object{"path": "secret"}},
		"only secrets":          {"name": object{"file": "secret"}},
	} {
		err := Decode(table, new(secretSettings), folderWithSecret(t, "\n"))
		if len(Errors(err)) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestASecretInAPluginsSettingsShowsInTheWholeTable(t *testing.T) {
	options := folderWithSecret(t, "new")
	table := object{"config": object{"tokens": object{"file": "secret"}}}
	var outer struct {
		Config map[string]any `toml:"config"`
	}
	if err := Decode(table, &outer, options); err != nil {
		t.Fatal(err)
	}
	if err := Decode(outer.Config, new(secretSettings), options); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(table, object{"config": object{"tokens": "new"}}) {
		t.Errorf("a reload would compare %v", table)
	}
}
