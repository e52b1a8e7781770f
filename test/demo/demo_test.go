package main

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// The demo enters a namespace by itself, so this suite does not use lab.Main.
func TestMain(m *testing.M) {
	m.Run()
	lab.Cleanup()
}

// watch runs the demo, presses Ctrl-C on seeing a line that starts so, and checks that nothing is left behind.
func watch(t *testing.T, interruptAt string) (output string, code int) {
	lab.Check(t, lab.Installed("kubernetes", "nfd"))
	binary, err := lab.Build("./test/demo")
	lab.Check(t, err)
	temp := t.TempDir()
	cmd := exec.CommandContext(t.Context(), binary)
	cmd.Env = append(os.Environ(), "TMPDIR="+temp)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := cmd.StdoutPipe()
	lab.Check(t, err)
	cmd.Stderr = cmd.Stdout
	lab.Check(t, cmd.Start())
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		output += lines.Text() + "\n"
		if interruptAt != "" && strings.HasPrefix(lines.Text(), interruptAt) {
			// A terminal signals the whole process group.
			lab.Check(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
		}
	}
	_ = cmd.Wait() // The exit code tells.
	t.Log(output)

	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("files left behind: %v, %v", left, err)
	}
	commands, err := filepath.Glob("/proc/[0-9]*/cmdline")
	lab.Check(t, err)
	for _, path := range commands {
		if command, _ := os.ReadFile(path); bytes.Contains(command, []byte(temp)) {
			t.Errorf("still running: %q", command)
		}
	}
	return output, cmd.ProcessState.ExitCode()
}

func TestTheDemoShowsALabelAndAPodOnOneNode(t *testing.T) {
	t.Parallel()
	output, code := watch(t, "")
	story := regexp.MustCompile(`(?s)-o name\n +node/garage\n\n.*kind: Rule.*daemonset.apps/hwrules-coral-\w{10}\n\n` +
		`.*STATUS\n +hwrules-coral-\S+ +garage +Running\n\n.*\(none\)\n\nDone\.`)
	if code != 0 || !story.MatchString(output) {
		t.Errorf("the demo exited %d; want 0, and output that matches %s", code, story)
	}
}

func TestTheDemoCleansUpAfterCtrlC(t *testing.T) {
	t.Parallel()
	if output, code := watch(t, "3. "); code != 1 || !strings.HasSuffix(output, "Interrupted. Everything is stopped and removed.\n") {
		t.Errorf("the demo exited %d; want 1, and a word that it was interrupted", code)
	}
}
