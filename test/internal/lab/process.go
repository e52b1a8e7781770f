package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = 3 * time.Minute
	stopTimeout  = 10 * time.Second
)

// Command describes a long-running program.
type Command struct {
	Name    string // for its log; need not be unique
	Path    string
	Args    []string
	Env     []string     // added to this process's environment
	Etc     string       // optional: a directory that the program alone sees as /etc
	Prepare func() error // optional: runs before each start
	Ready   func() error // optional: Start waits until it returns nil
}

// Process is a Command that can be stopped and started again. It dies with this process.
type Process struct {
	Command
	LogFile string // standard output and error of all its runs

	mu   sync.Mutex
	cmd  *exec.Cmd
	done chan struct{}
}

// Start runs the command, as its fields are now, and waits until it is ready.
func (p *Process) Start() error {
	if err := p.spawn(); err != nil {
		return fmt.Errorf("starting %s: %w", p.Name, err)
	}
	if p.Ready == nil {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	err := Poll(ctx, startTimeout, func() error {
		if !p.Running() {
			cancel()
			return errors.New("it exited")
		}
		return p.Ready()
	})
	if err != nil {
		p.Kill()
		return fmt.Errorf("starting %s: %w\n%s", p.Name, err, Tail(p.Log(), 20))
	}
	return nil
}

func (p *Process) spawn() error {
	if p.Running() {
		return errors.New("it is already running")
	}
	if p.Prepare != nil {
		if err := p.Prepare(); err != nil {
			return err
		}
	}
	log, err := os.OpenFile(p.LogFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(p.Path, p.Args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(os.Environ(), p.Env...)
	// Its own process group keeps a terminal's Ctrl-C from stopping things out of order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	if p.Etc != "" {
		// Go cannot mount between fork and exec, so Isolate does it in a copy of this program.
		cmd.Path, cmd.Args = "/proc/self/exe", append([]string{p.Name}, cmd.Args...)
		cmd.Env = append(cmd.Env, etcEnv+"="+p.Etc)
		cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(done)
	}()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cmd, p.done = cmd, done
	return nil
}

func (p *Process) current() (*exec.Cmd, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cmd, p.done
}

// Running reports whether the process has started and not exited.
func (p *Process) Running() bool {
	cmd, done := p.current()
	select {
	case <-done:
		return false
	default:
		return cmd != nil
	}
}

// PID returns the id of the latest run.
func (p *Process) PID() int {
	cmd, _ := p.current()
	return cmd.Process.Pid
}

// Signal sends a signal to the latest run.
func (p *Process) Signal(s os.Signal) error {
	cmd, _ := p.current()
	return cmd.Process.Signal(s)
}

// Wait blocks until the process exits and returns its exit code, -1 after a fatal signal.
func (p *Process) Wait() int {
	cmd, done := p.current()
	<-done
	return cmd.ProcessState.ExitCode()
}

// Stop ends the process as a kubelet would: SIGTERM, and SIGKILL if it lingers.
func (p *Process) Stop() {
	_ = p.Signal(syscall.SIGTERM)
	defer time.AfterFunc(stopTimeout, p.Kill).Stop()
	p.Wait()
}

// Kill ends the process as a crash would.
func (p *Process) Kill() {
	_ = p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Restart stops the process if it runs, and starts it.
func (p *Process) Restart() error {
	p.Stop()
	return p.Start()
}

// Log returns all that the process has printed.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.LogFile)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// Tail returns the last n lines of text.
func Tail(text string, n int) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
