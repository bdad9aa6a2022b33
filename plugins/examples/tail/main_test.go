package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/plugins/sdk/sdktest"
)

const settings = "path = 'app.log'\npoll = '1ms'"

func write(t *testing.T, input *sdktest.Input, flag int, text string) {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(input.ConfigDir, "app.log"), os.O_WRONLY|os.O_CREATE|flag, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	if _, err := file.WriteString(text); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, input *sdktest.Input, lines ...string) {
	t.Helper()
	for i, e := range input.Next(len(lines)) {
		if got := e.Message().String(); got != lines[i] {
			t.Fatalf("got the line %.40q, want %.40q", got, lines[i])
		}
	}
}

func TestARestartRepeatsOnlyWhatWasNotSafe(t *testing.T) {
	input := sdktest.RunInput(t, spec(), settings)
	write(t, input, os.O_APPEND, "one\r\n\ntwo\nthr")
	expect(t, input, "one", "two")
	input.MarkSafe()
	write(t, input, os.O_APPEND, "ee\n")
	expect(t, input, "three")
	if err := input.Stop(); err != nil {
		t.Fatal(err)
	}
	expect(t, sdktest.RunInput(t, spec(), settings, input.Place), "three")
}

func TestARotatedFileIsFinishedBeforeTheNewOne(t *testing.T) {
	input := sdktest.RunInput(t, spec(), settings)
	write(t, input, os.O_APPEND, "old\nunfinished")
	expect(t, input, "old")
	path := filepath.Join(input.ConfigDir, "app.log")
	if err := os.Rename(path, path+".1"); err != nil {
		t.Fatal(err)
	}
	write(t, input, os.O_APPEND, "new\n")
	expect(t, input, "unfinished", "new")
	write(t, input, os.O_TRUNC, "written over\n")
	expect(t, input, "written over")
}

func TestALongLineIsCutAndNothingIsLost(t *testing.T) {
	input := sdktest.RunInput(t, spec(), settings)
	first := strings.Repeat("x", maxLineSize)
	write(t, input, os.O_APPEND, first+"rest\nnext\n")
	expect(t, input, first, "rest", "next")
}
