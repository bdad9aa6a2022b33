package socket

import "golang.org/x/sys/unix"

const (
	ioctlUnread = unix.SIOCINQ
	tcpKeepIdle = unix.TCP_KEEPIDLE
)

func accept(listener int) (int, unix.Sockaddr, error) {
	return unix.Accept4(listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
}
