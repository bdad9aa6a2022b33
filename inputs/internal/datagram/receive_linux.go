package datagram

import (
	"encoding/binary"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// bufferFactor is what the kernel multiplies a requested buffer by, to allow for its bookkeeping.
const bufferFactor = 2

// receiver reads many datagrams with one recvmmsg. The library's wrapper allocates for each.
type receiver struct {
	messages [maxSlots]struct {
		header unix.Msghdr
		length uint32
	}
	vectors [maxSlots]unix.Iovec
	peers   [maxSlots][unix.SizeofSockaddrInet6]byte
}

// receive fills the first of into, each from its own slot of buffer, and returns how many.
func (r *receiver) receive(fd int, buffer []byte, into []datagram) (int, error) {
	for i := range into {
		r.vectors[i] = unix.Iovec{Base: &buffer[i*slotSize], Len: slotSize}
		r.messages[i].header = unix.Msghdr{Name: &r.peers[i][0], Namelen: unix.SizeofSockaddrInet6, Iov: &r.vectors[i], Iovlen: 1}
	}
	n, _, errno := unix.Syscall6(unix.SYS_RECVMMSG, uintptr(fd), uintptr(unsafe.Pointer(&r.messages)), uintptr(len(into)), 0, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	for i := range int(n) {
		into[i] = datagram{payload: buffer[i*slotSize:][:r.messages[i].length], peer: parsePeer(r.peers[i][:])}
	}
	return int(n), nil
}

// parsePeer reads a sockaddr_in or a sockaddr_in6.
func parsePeer(raw []byte) netip.AddrPort {
	port := binary.BigEndian.Uint16(raw[2:])
	if binary.NativeEndian.Uint16(raw) == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), port)
	}
	return netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:])), port)
}

// overflowed returns how many datagrams the kernel has dropped since the socket was opened.
func overflowed(fd int) (uint32, bool) {
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
		uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	return info[unix.SK_MEMINFO_DROPS], errno == 0
}
