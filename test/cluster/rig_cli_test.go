package cluster_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// startCLI runs hwrules as the administrator, in the rig's namespace unless the arguments name another.
func (r *rig) startCLI(command string, args ...string) *lab.Process {
	r.t.Helper()
	binary, err := lab.Binary("hwrules")
	r.check(err)
	p, err := r.Run(lab.Command{
		Name: "hwrules-" + command, Path: binary,
		Args: append([]string{command, "-n", r.namespace}, args...),
		Env:  []string{"KUBECONFIG=" + r.Kubeconfig},
	})
	r.check(err)
	r.t.Cleanup(p.Kill)
	return p
}

// exits waits for the process to end with this code, and returns its output.
func (r *rig) exits(p *lab.Process, code int) string {
	r.t.Helper()
	r.eventually(func() error { return same("whether "+p.Name+" runs", p.Running(), false) })
	r.check(same("the exit code of "+strings.Join(p.Args, " "), p.Wait(), code))
	return p.Log()
}

func (r *rig) cli(code int, command string, args ...string) string {
	r.t.Helper()
	return r.exits(r.startCLI(command, args...), code)
}

func (r *rig) cliJSON(into any, command string, args ...string) {
	r.t.Helper()
	// The log has standard error too.
	output := regexp.MustCompile(`(?m)^warning: .*$`).ReplaceAllString(r.cli(0, command, append(args, "-o", "json")...), "")
	r.check(json.Unmarshal([]byte(output), into))
}

// shows checks that output has these parts, however its columns are padded.
func shows(output string, parts ...string) error {
	var lines []string
	for line := range strings.Lines(output) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return contains("the output", fmt.Sprintln(strings.Join(lines, "\n")), parts...)
}

func (r *rig) file(documents ...string) string {
	r.t.Helper()
	path := filepath.Join(r.t.TempDir(), "edited.yaml")
	r.check(os.WriteFile(path, []byte(strings.Join(documents, "")), 0o644))
	return path
}
