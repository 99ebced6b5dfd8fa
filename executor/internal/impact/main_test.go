package impact_test

import (
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
