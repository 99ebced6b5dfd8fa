//go:build !unix

package files

import (
	"fmt"
	"os"
)

func stat(path string) (status, error) {
	info, err := os.Stat(path)
	if err != nil {
		return status{}, err
	}
	signature := fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	return status{signature: signature, changed: info.ModTime(), size: info.Size()}, nil
}
