package executor_test

import (
	"log"
	"os"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

func TestMain(m *testing.M) {
	script := os.Getenv(scriptVariable)
	if script == "" {
		harness.Main(m)
		return
	}
	if err := runScript(script, os.Getenv(databaseVariable)); err != nil {
		log.Fatal(err)
	}
}
