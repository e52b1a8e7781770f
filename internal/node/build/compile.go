// Package build turns a driver's source into modules for the node's kernel, and keeps the result on the host.
//
// A build's pod has three containers, so that the source's scripts reach neither the signing key nor the host's files.
// The first looks for a kept result, the second runs Builder.Compile in the builder image, and the third Store.Keep.
package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Builder is the container of the builder image.
type Builder struct {
	Recipe protocol.Recipe
	// Kernel is the release to build for.
	Kernel string
	// Root is the container's own root, and HostRoot the directory in which the host's /usr is mounted.
	Root, HostRoot string
	// Work is an empty directory. Output is another, which gets the directories below. It may have downloads of earlier builds.
	Work, Output string
	// Log gets the output of every program that runs.
	Log io.Writer
}

// The directories of Builder.Output.
const (
	modulesDir   = "modules"
	firmwareDir  = "firmware"
	downloadsDir = "downloads"
)

// Compile goes from the recipe to the modules. Its error starts with the step that has failed.
func (b Builder) Compile(ctx context.Context) error {
	if len(b.Recipe.Setup) > 0 {
		if err := b.run(ctx, b.Work, commandLine(b.Recipe.Setup)...); err != nil {
			return fmt.Errorf("setup failed: %w", err)
		}
	}
	headers, err := b.findHeaders()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(b.Output, downloadsDir), 0o755); err != nil {
		return err
	}
	source, err := b.fetch(ctx)
	if err != nil {
		return err
	}
	// A wrong URL is found before the compiler has run.
	if err := b.downloadFirmware(ctx); err != nil {
		return err
	}
	var unmet error
	if source.deb != "" {
		unmet = b.installDependencies(ctx, source.deb)
	}
	if err = b.build(ctx, source.top, headers); err != nil && unmet != nil {
		return fmt.Errorf("%w. Before that, %w", err, unmet)
	}
	return err
}

func (b Builder) build(ctx context.Context, source, headers string) error {
	if err := b.patch(ctx, source); err != nil {
		return err
	}
	dir := filepath.Join(source, b.Recipe.Directory)
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("the source has no directory %s; at its top are: %s", b.Recipe.Directory, listing(source))
	}
	built, err := b.compile(ctx, dir, headers)
	switch mayNeedCommand := len(b.Recipe.Command) == 0 && ctx.Err() == nil; {
	case err == nil:
		return errors.Join(b.collectModules(ctx, built), b.collectFirmware(ctx, source))
	case mayNeedCommand && exists(dir, "configure") && !exists(dir, "dkms.conf"):
		return fmt.Errorf("%w. If the source's own instructions run ./configure and make, put those in command", err)
	case mayNeedCommand && exists(dir, "Makefile"):
		return fmt.Errorf("%w. If the source's own instructions run make, put that in command", err)
	}
	return err
}

// compile returns the directory below which the modules are.
func (b Builder) compile(ctx context.Context, dir, headers string) (string, error) {
	jobs := strconv.Itoa(buildProcessors())
	command := []string{"make", "-C", headers, "M=" + dir, "-j", jobs, "modules"}
	switch {
	case len(b.Recipe.Command) > 0:
		command = append([]string{"env", "KERNEL_DIR=" + headers}, commandLine(b.Recipe.Command)...)
	case exists(dir, "dkms.conf"):
		return b.compileWithDKMS(ctx, dir, headers, jobs)
	case !exists(dir, "Kbuild") && !exists(dir, "Makefile"):
		return "", fmt.Errorf("there is no dkms.conf, Kbuild or Makefile to build; set directory or command. The directory has: %s", listing(dir))
	}
	if err := b.run(ctx, dir, command...); err != nil {
		return "", fmt.Errorf("compiling failed: %w", err)
	}
	return dir, nil
}

// compileWithDKMS leaves dkms.conf to DKMS, because it is a shell script.
func (b Builder) compileWithDKMS(ctx context.Context, dir, headers, jobs string) (string, error) {
	// A dkms.conf may count on this name, to find the directory source beside it. ZFS's does.
	if usual := filepath.Join(b.Root, "lib/modules", b.Kernel, "build"); exists(usual, "Makefile") {
		headers = usual
	}
	// With trees of its own, DKMS does not mind that setup has installed the same package.
	tree, sources := filepath.Join(b.Work, "dkms"), filepath.Join(b.Work, "dkms-sources")
	if err := errors.Join(os.Mkdir(tree, 0o755), os.Mkdir(sources, 0o755)); err != nil {
		return "", err
	}
	err := b.run(ctx, dir, "dkms", "build", dir, "-k", b.Kernel, "-j", jobs, "--kernelsourcedir", headers, "--dkmstree", tree, "--sourcetree", sources)
	if err == nil {
		return tree, nil
	}
	// The compiler's output is only in that log.
	logs, _ := filepath.Glob(filepath.Join(tree, "*/*/build/make.log"))
	for _, name := range logs {
		text, _ := os.ReadFile(name)
		output := &outputSummary{}
		_, _ = io.MultiWriter(b.Log, output).Write(append(text, '\n'))
		if output.firstError != "" {
			return "", fmt.Errorf("compiling failed: %s", output.firstError)
		}
	}
	return "", fmt.Errorf("DKMS failed: %w", err)
}

func (b Builder) collectModules(ctx context.Context, dir string) error {
	return filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !kmod.IsModuleFile(file) {
			return err
		}
		target := filepath.Join(b.Output, modulesDir, strings.TrimPrefix(file, dir))
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return err
		}
		// Debugging information makes a module many times as large. A command may have signed its modules, which this would undo.
		if filepath.Ext(file) == ".ko" && len(b.Recipe.Command) == 0 {
			return b.run(ctx, dir, "strip", "--strip-debug", "-o", target, file)
		}
		return b.run(ctx, dir, "cp", file, target)
	})
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// listing names the first few entries of a directory, to help with a wrong path.
func listing(dir string) string {
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries[:min(len(entries), 20)] {
		names = append(names, entry.Name())
	}
	return strings.Join(names, ", ")
}
