package accounting

import (
	"context"
	"sync/atomic"
)

// Buffer is a charged handle on a slab of memory outside the Go heap. Nothing may refer to its
// bytes after [Buffer.Free].
type Buffer struct {
	slab    *slab
	account *Account
	use     Use
}

type slab struct {
	bytes   []byte
	handles atomic.Int32
}

// Alloc returns a buffer of [SlabSize](n) bytes, whose contents are undefined.
func (a *Account) Alloc(n int, use Use) (*Buffer, *Refusal) {
	size := SlabSize(n)
	if refusal := a.charge(int64(size), use); refusal != nil {
		return nil, refusal
	}
	s := a.budget.pool.take(size)
	s.handles.Store(1)
	return &Buffer{slab: s, account: a, use: use}, nil
}

// AwaitAlloc is [Account.Alloc], waiting for room until ctx ends. Its error wraps a *[Refusal].
// A request above the account's max fails at once.
func (a *Account) AwaitAlloc(ctx context.Context, n int, use Use) (buffer *Buffer, err error) {
	err = await(ctx, func() (refusal *Refusal) {
		buffer, refusal = a.Alloc(n, use)
		return refusal
	})
	return buffer, err
}

// Bytes returns the whole slab.
func (b *Buffer) Bytes() []byte { return b.slab.bytes }

// Account returns the account that the buffer is charged to.
func (b *Buffer) Account() *Account { return b.account }

// Share returns a second handle on the same bytes, charged in full to another account of the same
// pool. The bytes live until both are freed, and must no longer be written.
func (b *Buffer) Share(to *Account, use Use) (*Buffer, *Refusal) {
	if refusal := to.charge(int64(len(b.slab.bytes)), use); refusal != nil {
		return nil, refusal
	}
	b.slab.handles.Add(1)
	return &Buffer{slab: b.slab, account: to, use: use}, nil
}

// Free gives back the charge. It does nothing on a nil buffer, and panics on a freed one.
func (b *Buffer) Free() {
	if b == nil {
		return
	}
	s := b.slab
	if s == nil {
		panic("accounting: a buffer of account " + b.account.name + " was freed twice")
	}
	b.slab = nil
	size := int64(len(s.bytes))
	if s.handles.Add(-1) == 0 {
		b.account.budget.pool.put(s)
	}
	b.account.discharge(size, b.use)
}
