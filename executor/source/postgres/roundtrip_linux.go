package postgres

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// roundTripWithin asks the kernel, because the time that a dial takes includes waits for the scheduler.
func roundTripWithin(conn *net.TCPConn, limit time.Duration) bool {
	socket, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	var info *unix.TCPInfo
	if socket.Control(func(fd uintptr) { info, err = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) }) != nil {
		return false
	}
	return err == nil && time.Duration(info.Rtt)*time.Microsecond <= limit
}
