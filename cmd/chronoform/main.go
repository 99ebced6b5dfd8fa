// Chronoform turns change streams into a warehouse in which every table holds its whole history.
//
// This package only starts the program, and imports nothing of this module but cmd/internal/command.
package main

import (
	"os"

	"github.com/chronoform/chronoform/cmd/internal/command"
)

func main() { os.Exit(command.Main()) }
