package harness

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	_ "pgregory.net/rapid" // It defines the flags that choose the random cases.

	"github.com/chronoform/chronoform/internal/engine"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
)

// applyInVariable names the directory of a project that the test binary is to apply, instead of running tests.
const applyInVariable = "CHRONOFORM_TEST_APPLY_IN"

// Main runs a package's tests, and then stops the servers that they have shared.
//
// It makes the property tests short and repeatable. For a longer search:
//
//	go test ./planner/timeline -run TestRandomPipelines -rapid.seed=0 -rapid.checks=1000 -timeout=0
func Main(m *testing.M) {
	if dir := os.Getenv(applyInVariable); dir != "" {
		child := &Project{T: exitOnFailure{}, Dir: dir}
		child.Apply()
		return
	}
	setFlag("rapid.seed", strconv.Itoa(defaultSeed))
	setFlag("rapid.checks", strconv.Itoa(defaultChecks))
	setFlag("rapid.nofailfile", "true")
	if !Soaking() {
		engine.Supply = make(enginePool, enginePoolSize)
	}
	defer pgtest.StopShared()
	m.Run()
}

func setFlag(name, value string) {
	if err := flag.Set(name, value); err != nil {
		panic(err)
	}
}

// exitOnFailure stands in for the test in a child process. It has only the methods that an apply needs.
type exitOnFailure struct{ testing.TB }

func (exitOnFailure) Helper() {}

func (exitOnFailure) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

// ApplyInProcess applies in a process of its own, and sends that SIGKILL once its lifetime is over. An apply that
// ends sooner must succeed.
func (p *Project) ApplyInProcess(lifetime time.Duration) (killed bool) {
	p.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), lifetime)
	defer cancel()
	binary, err := os.Executable()
	p.Must(err)
	cmd := exec.CommandContext(ctx, binary)
	cmd.Env = append(os.Environ(), applyInVariable+"="+p.Dir)
	output, err := cmd.CombinedOutput()
	if err == nil {
		return false
	}
	exit, isExit := errors.AsType[*exec.ExitError](err)
	failedByItself := isExit && exit.Exited()
	if failedByItself || ctx.Err() == nil {
		p.T.Fatalf("apply: %v\n%s", err, output)
	}
	return true
}
