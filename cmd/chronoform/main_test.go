package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var update = flag.Bool("update", false, "rewrite the expected output in the scripts")

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"chronoform": main}) }

const examplesDir = "../../examples"

// TestScripts runs the command as users do.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		UpdateScripts:       *update,
		RequireExplicitExec: true,
		Condition:           hasPostgres,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"await":      await,
			"by-hand":    byHand,
			"escapes":    escapes,
			"example":    example,
			"lock":       lock,
			"received":   received,
			"receivers":  receivers,
			"status":     status,
			"transcript": transcript,
		},
		Setup: func(env *testscript.Env) error {
			env.Values[inboxKey{}] = &inbox{}
			env.Values[lockKey{}] = &lockHolder{}
			redirectSnowflakeCache(env)
			return nil
		},
	})
}

// hasPostgres decides the scripts' only condition, [postgres]. Under CI=true a missing server is an error.
func hasPostgres(string) (bool, error) {
	err := exec.Command(filepath.Join(examplesDir, "postgres", "server.sh"), "where").Run()
	if os.Getenv("CI") == "true" {
		return true, err
	}
	return err == nil, nil
}

// redirectSnowflakeCache keeps the Snowflake driver from making a directory in HOME.
func redirectSnowflakeCache(env *testscript.Env) {
	env.Setenv("SF_TEMPORARY_CREDENTIAL_CACHE_DIR", env.Getenv("TMPDIR"))
}
