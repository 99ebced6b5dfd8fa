package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// This file holds the commands with which a script looks at an apply -watch that it has started in the background, with
// -listen and with its output in watch.log.

var listening = regexp.MustCompile(`/metrics at ([0-9.:]+\d)`)

// await PATH PATTERN waits until the status and the body of the answer to a path match.
func await(ts *testscript.TestScript, _ bool, args []string) {
	wanted := regexp.MustCompile("(?m)" + args[1])
	var answer string
	for deadline := time.Now().Add(time.Minute); !wanted.MatchString(answer); time.Sleep(20 * time.Millisecond) {
		log, _ := os.ReadFile(ts.MkAbs("watch.log")) // It may not exist yet.
		if time.Now().After(deadline) {
			ts.Fatalf("waited in vain; the answer is:\n%s\nThe log is:\n%s", answer, log)
		}
		if address := listening.FindSubmatch(log); address != nil {
			answer = get(ts, "http://"+string(address[1])+args[0])
		}
	}
}

func get(ts *testscript.TestScript, url string) string {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)
	ts.Check(err)
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	body, err := io.ReadAll(response.Body)
	ts.Check(errors.Join(err, response.Body.Close()))
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}
