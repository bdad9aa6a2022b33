//go:build soak

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// fileKinds are the senders that write a log and rotate it, each named as the input that follows it.
var fileKinds = []string{"renamed", "copied"}

// addFileWriters gives each of those a folder, which is not on the disk that is filled.
func (s *soak) addFileWriters() {
	for _, kind := range fileKinds {
		s.addresses[kind] = filepath.Join(s.t.TempDir(), "app.log")
		s.settings = append(s.settings, "@"+kind+"@", s.addresses[kind])
		s.senders = append(s.senders, &sender{soak: s, kind: kind, random: rand.New(rand.NewPCG(*seed, uint64(1+len(s.senders))))})
	}
}

// writeLog writes until it is told to stop, so that all generations of the log are one stream. It is never
// slowed, so it paces itself.
func (s *sender) writeLog(ctx context.Context) error {
	path := s.addresses[s.kind]
	for rotation := 1; ctx.Err() == nil; rotation++ {
		if err := s.fillLog(ctx, path); err != nil {
			s.t.Error(err)
		}
		if err := s.rotateLog(path, path+"-"+strconv.Itoa(rotation)); err != nil {
			s.t.Error(err)
		}
	}
	return nil
}

func (s *sender) fillLog(ctx context.Context, path string) error {
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	for more := true; more; more = s.more(ctx) {
		time.Sleep(200 * time.Millisecond)
		texts, expect := s.events(s.kind == "copied")
		if _, err := log.Write(joined(texts)); err != nil {
			return err
		}
		expect()
		s.progress.Add(1)
	}
	return nil
}

func (s *sender) rotateLog(path, rotated string) error {
	if s.kind == "renamed" {
		return os.Rename(path, rotated)
	}
	content, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(rotated, content, 0o600)
	}
	if err != nil {
		return fmt.Errorf("copying the log: %w", err)
	}
	return os.Truncate(path, 0)
}
