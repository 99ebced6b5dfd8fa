package pgtest

import "syscall"

// childOf makes a server end with the tests, even if those panic.
func childOf(owner *syscall.Credential) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: owner, Pdeathsig: syscall.SIGQUIT}
}
