package command

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/cmd/internal/view"
	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// A saved plan starts with a line that has planMark, the format's version and the SHA-256 of the rest. The rest is a
// planFile as JSON.
const (
	planMark        = "chronoform-plan "
	planFileVersion = 1
)

type planFile struct {
	executor.SavedPlan
	// Warnings holds the summary and the detail of each warning.
	Warnings [][2]string                  `json:"warnings,omitempty"`
	SQL      map[hclspec.Address][]string `json:"sql,omitempty"`
	Impact   executor.Impact              `json:"impact,omitzero"`
}

func (f planFile) forView() view.Plan {
	shown := view.Plan{Plan: f.Plan, Warehouse: f.Warehouse, SQL: f.SQL, Impact: f.Impact}
	for _, warning := range f.Warnings {
		shown.Problems = append(shown.Problems, diag.Warningf(hcl.Range{}, warning[0], "%s", warning[1]))
	}
	return shown
}

// path resolves a file's name from the project's directory.
func (a *app) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(a.dir, name)
}

// clearPlan removes an earlier plan, so that a failure leaves none to be applied by mistake.
func (a *app) clearPlan(name string) error {
	isPlan := func(content []byte) bool { return bytes.HasPrefix(content, []byte(planMark)) }
	return a.clearOutput(name, output{flag: "-out", what: "a saved plan", example: "chronoform.plan", matches: isPlan})
}

func (a *app) writePlan(name string, saved executor.SavedPlan, shown view.Plan) error {
	file := planFile{SavedPlan: saved, SQL: shown.SQL, Impact: shown.Impact}
	for _, warning := range shown.Problems {
		file.Warnings = append(file.Warnings, [2]string{warning.Summary, warning.Detail})
	}
	body, err := json.Marshal(file)
	if err != nil {
		return err
	}
	content := fmt.Appendf(nil, "%s%d %s\n%s", planMark, planFileVersion, checksum(body), body)
	return os.WriteFile(a.path(name), content, sharedFileMode)
}

func checksum(body []byte) string { return fmt.Sprintf("%x", sha256.Sum256(body)) }

func (a *app) readPlan(name string) (file planFile, err error) {
	content, err := os.ReadFile(a.path(name))
	if err != nil {
		return file, fmt.Errorf("read the saved plan: %w; a relative path starts at the project", err)
	}
	header, body, _ := bytes.Cut(content, []byte("\n"))
	var version int
	var sum string
	if _, err := fmt.Sscanf(string(header), planMark+"%d %s", &version, &sum); err != nil {
		return file, fmt.Errorf("%s is not a saved plan; make one with plan -out FILE, "+
			"or name a project's directory with -chdir", name)
	}
	if version > planFileVersion {
		return file, fmt.Errorf("%s was saved by a newer Chronoform; upgrade, or plan again", name)
	}
	damaged := fmt.Errorf("%s was cut short or changed after it was saved; plan again", name)
	if sum != checksum(body) {
		return file, damaged
	}
	if err := json.Unmarshal(body, &file); err != nil || file.Plan == nil {
		return file, damaged
	}
	return file, nil
}
