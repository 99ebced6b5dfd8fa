//go:build unix

package files

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// stat includes the inode's change time, which no copy can carry over as it can the modification time.
func stat(path string) (status, error) {
	var s unix.Stat_t
	if err := unix.Stat(path, &s); err != nil {
		return status{}, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	signature := fmt.Sprint(s.Size, s.Mtim.Nano(), s.Ctim.Nano(), s.Ino)
	return status{signature: signature, changed: time.Unix(s.Ctim.Unix()), size: s.Size}, nil
}
