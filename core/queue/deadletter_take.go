package queue

import (
	"fmt"
	"time"

	"github.com/pipeline/pipeline/core/event"
)

// TakeDeadLetters hands all dead letters to somebody else, a file at a time. After the last visit of a
// file it calls handOver, and deletes the file when safe is called with nil. After any error the file's
// dead letters are held again, those that were visited too.
func (l *Log) TakeDeadLetters(visit func(DeadLetter) error, handOver func(safe func(error))) error {
	for _, f := range l.deadLetters.list("", true) {
		if !l.deadLetters.claim(f) {
			continue
		}
		err := l.readFile(f.path, f.size, func(span event.Span, reason string) error {
			for e := range event.Events(span) {
				if err := visit(DeadLetter{f.output, reason, time.Unix(0, span.Time).UTC(), e.Offset(), e}); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			l.deadLetters.unclaim(f)
			return fmt.Errorf("taking dead letters: %w", err)
		}
		handOver(func(err error) { l.endReplay(f, err) })
	}
	return nil
}
