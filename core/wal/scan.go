package wal

import "bytes"

const (
	usualHeader = 160      // one read gets a header whose names are of a usual length
	scanBuffer  = 32 << 10 // for searching, checking and copying
)

// frameAt reads the header at a position, and reports whether it is sound.
func (l *Log) frameAt(x extent, at Position) (frame, bool, error) {
	b := make([]byte, usualHeader)
	n, err := l.readAt(x.segment, b, at)
	if size := claimedHeaderSize(b[:n], at); err == nil && size > len(b) {
		b = make([]byte, size)
		n, err = l.readAt(x.segment, b, at)
	}
	if err != nil {
		return frame{}, false, err
	}
	f, ok := decodeHeader(b[:n], at, x.salt)
	return f, ok && f.Next <= x.end.Position, nil
}

// nextFrame returns the first sound header at or after a position, searching for it if it must.
func (l *Log) nextFrame(x extent, at Position) (frame, bool, error) {
	if at >= x.end.Position {
		return frame{}, false, nil
	}
	if f, ok, err := l.frameAt(x, at); ok || err != nil {
		return f, ok, err
	}
	buffer := make([]byte, scanBuffer)
	for ; at < x.end.Position; at += scanBuffer - fixedHeader { // the overlap finds a header that straddles two reads
		n, err := l.readAt(x.segment, buffer, at)
		if err != nil {
			return frame{}, false, err
		}
		for i := 0; ; i++ {
			skip := bytes.Index(buffer[i:n], []byte(frameMagic))
			if skip < 0 {
				break
			}
			i += skip
			if claimedHeaderSize(buffer[i:n], at+Position(i)) == 0 {
				continue
			}
			if f, ok, err := l.frameAt(x, at+Position(i)); ok || err != nil {
				return f, ok, err
			}
		}
		if n < len(buffer) {
			break
		}
	}
	return frame{}, false, nil
}

// eachFrame visits the sound headers of a segment from a position on.
func (l *Log) eachFrame(x extent, at Position, visit func(*frame)) error {
	for {
		f, ok, err := l.nextFrame(x, at)
		if !ok {
			return err
		}
		visit(&f)
		at = f.Next
	}
}

// eachBlock visits a range of a segment's bytes, as far as the file has them.
func (l *Log) eachBlock(s *segment, from, to Position, visit func(block []byte, at Position) error) error {
	buffer := make([]byte, min(to-from, scanBuffer))
	for from < to {
		n, err := l.readAt(s, buffer[:min(to-from, scanBuffer)], from)
		if n == 0 || err != nil {
			return err
		}
		if err := visit(buffer[:n], from); err != nil {
			return err
		}
		from += Position(n)
	}
	return nil
}
