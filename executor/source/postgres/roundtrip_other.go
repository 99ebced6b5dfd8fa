//go:build !linux

package postgres

import (
	"net"
	"time"
)

// roundTripWithin is false where the round trip is unknown.
func roundTripWithin(*net.TCPConn, time.Duration) bool { return false }
