package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"github.com/hwrules/hwrules/internal/node/apply"
	"github.com/hwrules/hwrules/internal/node/build"
	"github.com/hwrules/hwrules/internal/node/deviceplugin"
	"github.com/hwrules/hwrules/internal/node/expose/tracker"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

type command func(apply.Host, context.Context, protocol.Spec) error

var commands = map[protocol.Command]command{
	protocol.CommandCopy:          copySelf,
	protocol.CommandExit:          exit,
	protocol.CommandWait:          apply.Host.Wait,
	protocol.CommandConverge:      apply.Host.Converge,
	protocol.CommandWatch:         longRunning(watch),
	protocol.CommandExpose:        longRunning(expose),
	protocol.CommandCheck:         apply.Host.Check,
	protocol.CommandDisplace:      apply.Host.Displace,
	protocol.CommandBeforeInstall: apply.Host.BeforeInstall,
	protocol.CommandAfterInstall:  apply.Host.AfterInstall,
	protocol.CommandBeforeBuild:   beforeBuild,
	protocol.CommandBuild:         compile,
	protocol.CommandKeepBuild:     apply.Host.KeepBuild,
	protocol.CommandUndo:          apply.Host.Undo,
	protocol.CommandRestore:       apply.Host.Restore,
	protocol.CommandProbeDaemon:   apply.Host.ProbeDaemon,
	protocol.CommandReboot:        apply.Host.Reboot,
}

// longRunning trades speed for memory, since a node has such a process for each rule, and it mostly waits.
func longRunning(do command) command {
	return func(h apply.Host, ctx context.Context, spec protocol.Spec) error {
		// Each further processor costs caches and threads.
		runtime.GOMAXPROCS(1)
		// By default, the garbage of scans piles up to 4 MiB, several times what is in use.
		debug.SetGCPercent(25)
		return do(h, ctx, spec)
	}
}

// copySelf copies this binary to a shared volume, from which a container of the driver image runs it.
func copySelf(apply.Host, context.Context, protocol.Spec) error {
	self, err := os.ReadFile(protocol.Binary)
	if err != nil {
		return err
	}
	return renameio.WriteFile(protocol.CopyDir+protocol.Binary, self, 0o755, renameio.WithTempDir(protocol.CopyDir))
}

// exit is for a container that is started only so that its image is pulled.
func exit(apply.Host, context.Context, protocol.Spec) error { return nil }

// beforeBuild also does copySelf's job, which spares the build's pod a container.
func beforeBuild(h apply.Host, ctx context.Context, spec protocol.Spec) error {
	if err := h.BeforeBuild(ctx, spec); err != nil {
		return err
	}
	return copySelf(h, ctx, spec)
}

func compile(h apply.Host, ctx context.Context, spec protocol.Spec) error {
	const work = "/hwrules-build"
	if err := os.MkdirAll(work, 0o755); err != nil {
		return err
	}
	builder := build.Builder{
		Recipe: *spec.Recipe, Kernel: spec.Kernel,
		Root: "/", HostRoot: h.Root, Work: work, Output: protocol.BuildOutputDir, Log: os.Stdout,
	}
	return builder.Compile(ctx)
}

// watch also serves the rule's devices, if it exposes any, from its first good check and for as long as the host stays as it was applied.
func watch(h apply.Host, ctx context.Context, spec protocol.Spec) error {
	group, ctx := errgroup.WithContext(ctx)
	var watcher apply.Watcher
	if len(spec.Settings) > 0 {
		watcher.Hotplug = tracker.Hotplug(ctx)
	}
	if spec.Expose != nil {
		watcher.OnVerified = sync.OnceFunc(func() { group.Go(func() error { return expose(h, ctx, spec) }) })
	}
	group.Go(func() error { return h.Watch(ctx, spec, watcher) })
	return group.Wait()
}

func expose(h apply.Host, ctx context.Context, spec protocol.Spec) error {
	devices, err := tracker.New(spec, tracker.OnThisHost(ctx, h.Node))
	if err != nil {
		return err
	}
	plugin := deviceplugin.Plugin{Devices: devices, Dir: protocol.PluginDir, Retry: 250 * time.Millisecond}
	plugin.Run(ctx)
	return nil
}
