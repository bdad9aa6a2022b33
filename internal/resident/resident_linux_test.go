package resident

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"regexp"
	"testing"
)

func TestBinaryIsTheSizeOfItsLoadedSegments(t *testing.T) {
	file, err := elf.Open("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var least, most int64
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_LOAD {
			least += int64(segment.Filesz)
			most += int64(segment.Filesz) + 2*int64(os.Getpagesize())
		}
	}
	if size := Binary(); size < least || size > most {
		t.Fatalf("got %d bytes, want %d to %d", size, least, most)
	}
}

func TestAChildDoesNotInheritTheHugePageSwitch(t *testing.T) {
	setting := regexp.MustCompile(`THP_enabled:\s*\d`)
	own := func() []byte {
		status, _ := os.ReadFile("/proc/self/status")
		return setting.Find(status)
	}
	before := own()
	KeepSmall()

	var status bytes.Buffer
	child := exec.Command("cat", "/proc/self/status")
	child.Stdout = &status
	if err := StartChild(child.Start); err != nil {
		t.Fatal(err)
	}
	if err := child.Wait(); err != nil {
		t.Fatal(err)
	}
	if got := setting.Find(status.Bytes()); !bytes.Equal(got, before) {
		t.Errorf("the child has %q, want %q", got, before)
	}
	if after := own(); !bytes.HasSuffix(after, []byte("0")) {
		t.Errorf("the daemon has %q after starting a child, want huge pages off", after)
	}
}
