package queue

import "fmt"

// TakeDeadLetters moves an output's dead letters out of the log, or all if output is "". It is for a caller
// that passes them on elsewhere, such as to another pipeline.
//
// It works a file at a time: it calls visit for each dead letter in the file, and then calls handOver. The
// caller must call safe once, then or later. With nil, safe deletes the file. If safe is given an error, or
// visit returns one, all of the file's dead letters stay, including those that were visited.
func (l *Log) TakeDeadLetters(output string, visit func(DeadLetter) error, handOver func(safe func(error))) error {
	for _, f := range l.deadLetters.list(output, true) {
		if !l.deadLetters.claim(f) {
			continue
		}
		if err := l.visitDeadLetters(f, visit); err != nil {
			l.deadLetters.unclaim(f)
			return fmt.Errorf("taking dead letters: %w", err)
		}
		handOver(func(err error) { l.endReplay(f, err) })
	}
	return nil
}
