package file

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/s3test"
	"github.com/pipeline/pipeline/outputs/internal/outputtest"
)

// compressed is an output that writes to one file.
type compressed struct {
	*outputtest.Output
	t    *testing.T
	path string
}

func eachCompression(t *testing.T, settings string, test func(compressed)) {
	for compression, name := range map[string]string{"gzip": "a.log.gz", "zstd": "a.log.zst"} {
		t.Run(compression, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), name)
			o := outputtest.Open(t, Spec(), "path = %q\ncodec = 'line'\ncompression = %q\n%s", path, compression, settings)
			o.Output.(*output).sync = func(*os.File) error { return nil }
			test(compressed{o, t, path})
		})
	}
}

func (c compressed) read(path string) []byte {
	c.t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		c.t.Fatal(err)
	}
	return content
}

func (c compressed) replace(content []byte) {
	if err := os.WriteFile(c.path, content, 0o600); err != nil {
		c.t.Fatal(err)
	}
}

func (c compressed) text(path string) string {
	c.t.Helper()
	text, err := s3test.Text(path, bytes.NewReader(c.read(path)))
	if err != nil {
		c.t.Fatalf("%s: %v", path, err)
	}
	return string(text)
}

func (c compressed) files() []string {
	all, _ := filepath.Glob(filepath.Join(filepath.Dir(c.path), "*"))
	return all
}

func TestAWriteThatACrashCutAtAnyByteIsRemoved(t *testing.T) {
	t.Parallel()
	eachCompression(t, "", func(c compressed) {
		c.Send("one")
		first := len(c.read(c.path))
		c.Send("two")
		whole := c.read(c.path)
		for size := range len(whole) {
			// A power cut may leave the file longer, with zeros.
			c.replace(append(whole[:size:size], make([]byte, size%2*5000)...))
			c.Send("next")
			want := "next\n"
			if size >= first {
				want = "one\nnext\n"
			}
			got := c.text(c.path)
			// A mark ends in zeros, so the padding can complete it.
			completed := size%2 == 1 && (got == "one\nnext\n" && size > first-20 || got == "one\ntwo\nnext\n" && size > len(whole)-20)
			if got != want && !completed || len(c.files()) != 1 {
				c.t.Fatalf("cut at %d of %d: got %q in %v, want %q", size, len(whole), got, c.files(), want)
			}
		}
	})
}

func TestALargeTornWriteIsRemovedAlthoughItsTextHoldsAMark(t *testing.T) {
	eachCompression(t, "", func(c compressed) {
		c.Send("one")
		noise := make([]byte, 300_000)
		_, _ = rand.Read(noise)
		copy(noise[200_000:], c.read(c.path))
		c.Send("x" + string(noise))
		whole := c.read(c.path)
		c.replace(whole[:len(whole)-1000])
		c.Send("two")
		if got := c.text(c.path); got != "one\ntwo\n" {
			c.t.Errorf("got %.100q", got)
		}
	})
}

func TestAFileInAnotherFormatIsRotatedAndNotChanged(t *testing.T) {
	eachCompression(t, "", func(c compressed) {
		c.replace([]byte("plain text\n"))
		c.Send("one")
		packed := c.read(c.path)
		outputtest.Open(c.t, Spec(), "path = %q\ncodec = 'line'", c.path).Send("two")
		files := c.files()
		if len(files) != 3 || string(c.read(files[0])) != "plain text\n" || !bytes.Equal(c.read(files[1]), packed) || string(c.read(c.path)) != "two\n" {
			c.t.Errorf("the files are %v", files)
		}
	})
}

func TestCompressedFilesAreRotatedWithinMaxSize(t *testing.T) {
	eachCompression(t, "max_size = 2000", func(c compressed) {
		var want, got strings.Builder
		for range 10 {
			var texts []string
			for range 50 {
				texts = append(texts, rand.Text())
			}
			c.Send(texts...)
			want.WriteString(strings.Join(texts, "\n") + "\n")
		}
		for _, path := range c.files() {
			got.WriteString(c.text(path))
			if size := len(c.read(path)); size > 2000 {
				c.t.Errorf("%s has %d bytes", path, size)
			}
		}
		if got.String() != want.String() {
			c.t.Error("the files do not hold the events in order")
		}
	})
}

func TestTheStandardProgramsReadCompressedFiles(t *testing.T) {
	eachCompression(t, "", func(c compressed) {
		program := c.Output.Output.(*output).Compression
		if _, err := exec.LookPath(program); err != nil {
			c.t.Skip(err)
		}
		c.Send("one")
		c.Send("two")
		if got, err := exec.Command(program, "-dc", c.path).CombinedOutput(); err != nil || string(got) != "one\ntwo\n" {
			c.t.Errorf("got %q and %v", got, err)
		}
	})
}

func TestANameThatDoesNotFitTheCompressionIsAWarning(t *testing.T) {
	for text, want := range map[string]string{
		"path = 'a.gz'":                        `set compression = "gzip"`,
		"path = 'a.zst'\ncompression = 'gzip'": `set compression = "zstd"`,
		"path = 'a'\ncompression = 'zstd'":     "does not end in .zst",
		"path = 'a.gz'\ncompression = 'gzip'":  "[]",
		"path = 'a.log'":                       "[]",
	} {
		if got := fmt.Sprint(outputtest.Open(t, Spec(), "%s", text).Output.(*output).Warnings()); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
