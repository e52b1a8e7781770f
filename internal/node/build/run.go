package build

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

// commandLine turns a recipe's setup or command into a program and its arguments.
func commandLine(words []string) []string {
	if len(words) == 1 {
		return []string{"sh", "-ec", words[0]}
	}
	return words
}

// defaultEnv yields to the image's variables and the recipe's.
var defaultEnv = []string{
	// In another language, errors would not be recognised.
	"LC_ALL=C",
	"DEBIAN_FRONTEND=noninteractive",
}

// withoutBTF turns off type information for eBPF, which is optional in a module and needs pahole, which few images have.
// A configure script empties MAKEFLAGS, and leaves GNUMAKEFLAGS.
var withoutBTF = []string{"MAKEFLAGS=CONFIG_DEBUG_INFO_BTF_MODULES=", "GNUMAKEFLAGS=CONFIG_DEBUG_INFO_BTF_MODULES="}

// buildProcessors is half of the node's, rounded up, or fewer under a limit of the container's.
func buildProcessors() int { return min((runtime.NumCPU()+1)/2, runtime.GOMAXPROCS(0)) }

// run runs a program of the builder image. Its error is the line of output that best says what went wrong.
func (b Builder) run(ctx context.Context, dir string, command ...string) error {
	return b.runInto(ctx, nil, dir, command...)
}

// runInto is run for a program whose standard output is its result.
func (b Builder) runInto(ctx context.Context, result io.Writer, dir string, command ...string) error {
	_, _ = fmt.Fprintln(b.Log, "+", strings.Join(command, " "))
	output := &outputSummary{}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = slices.Concat(defaultEnv, cmd.Environ())
	if _, isSet := os.LookupEnv("MAKEFLAGS"); !isSet {
		cmd.Env = slices.Concat(withoutBTF, cmd.Env)
	}
	cmd.Stderr = io.MultiWriter(b.Log, output)
	cmd.Stdout = cmp.Or(result, cmd.Stderr)
	// A daemon that a package has started keeps the output open.
	cmd.WaitDelay = time.Second
	switch err := runOnShare(cmd); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%s was stopped: %w", command[0], context.Cause(ctx))
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("the builder image has no %s; use an image that has it, or install it with setup", command[0])
	default:
		_, _ = output.Write([]byte("\n"))
		return errors.New(cmp.Or(output.firstError, output.lastLine, err.Error()))
	}
}

// errorLine finds the errors of compilers, linkers, modpost, make, shells, patch, apt, git and DKMS.
var errorLine = regexp.MustCompile(`(?i)\berror[:!]|\*\*\* |: (command )?not found$|No such file or directory$|^Hunk .* FAILED|can't find file|^E: |^fatal: `)

// maxLine is the most of a line that is kept.
const maxLine = 500

// outputSummary keeps the first error in a program's output, and its last line. The output itself can be very long.
type outputSummary struct {
	firstError, lastLine string
	unfinished           []byte
}

func (s *outputSummary) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		s.unfinished = append(s.unfinished, part[:min(len(part), maxLine-len(s.unfinished))]...)
		if !bytes.HasSuffix(part, []byte("\n")) {
			break
		}
		line := strings.TrimSpace(string(s.unfinished))
		s.unfinished, s.lastLine = nil, cmp.Or(line, s.lastLine)
		switch {
		// What configure is checking for may well be absent.
		case strings.HasPrefix(line, "checking "):
		case s.firstError == "" && errorLine.MatchString(line):
			s.firstError = line
		// configure puts the cause on the next line.
		case strings.HasSuffix(s.firstError, ":") && line != "" && len(s.firstError) < maxLine:
			s.firstError += " " + line
		}
	}
	return len(data), nil
}
