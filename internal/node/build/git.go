package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// checkOut fills a directory with the recipe's commit. It asks the server only if no earlier build has left a clone.
func (b Builder) checkOut(ctx context.Context, dir string) error {
	name := cloneName(b.Recipe.Source.Commit)
	archive := filepath.Join(b.Output, name)
	if name != "" && exists(b.Output, name) && b.restoreClone(ctx, archive, dir) {
		return nil
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return err
	}
	if err := withinLimits(ctx, dir, b.clone); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	// Unlike a bundle of Git's, this has the submodules too, and works for a shallow clone.
	if err := b.run(ctx, dir, "tar", "-cf", archive, "."); err != nil {
		return fmt.Errorf("the clone cannot be kept: %w", err)
	}
	return nil
}

// restoreClone reports whether the archive has held just the recipe's commit.
func (b Builder) restoreClone(ctx context.Context, archive, dir string) bool {
	commit := b.Recipe.Source.Commit
	_, err := b.unpack(ctx, archive, dir)
	return err == nil && strings.EqualFold(headOf(dir), commit) && b.run(ctx, dir, "git", "diff", "--quiet", commit, "--") == nil
}

// withinLimits holds a clone to the limits of an unpacked archive. Git tells no size in advance, so it is measured as it grows.
func withinLimits(ctx context.Context, dir string, clone func(context.Context, string) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	ended := make(chan error)
	go func() { ended <- clone(ctx, dir) }()
	for {
		select {
		case err := <-ended:
			return cmp.Or(err, measureDir(dir))
		case <-time.After(time.Second):
			if err := measureDir(dir); err != nil {
				cancel(err)
			}
		}
	}
}

// measureDir passes over the files that go while it looks.
func measureDir(dir string) error {
	var total tally
	return filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err != nil {
			return nil
		}
		if err := total.add(uint64(info.Size())); err != nil {
			return fmt.Errorf("the clone is refused: %w", err)
		}
		return nil
	})
}

func (b Builder) clone(ctx context.Context, dir string) error {
	ctx, cancel := withNetworkDeadline(ctx)
	defer cancel()
	source := b.Recipe.Source
	git := func(args ...string) error { return b.run(ctx, dir, append([]string{"git"}, args...)...) }
	err := git("init", "--quiet")
	if err == nil {
		err = git("remote", "add", "--", "origin", source.Git)
	}
	// Not every server hands out a single commit.
	if err == nil && git("fetch", "--depth=1", "--", "origin", source.Commit) != nil {
		err = git("fetch", "--tags", "origin")
	}
	if err == nil {
		err = git("checkout", "--quiet", "--detach", source.Commit)
	}
	if err == nil {
		err = git("submodule", "update", "--init", "--recursive")
	}
	if err != nil {
		return fmt.Errorf("the download of commit %s failed: %w", source.Commit, err)
	}
	// A variable can make the commit a branch's name, which would pin nothing.
	if head := headOf(dir); !strings.EqualFold(head, source.Commit) {
		return fmt.Errorf("the checksum is wrong: %s is not a whole commit id; it stands for %s", source.Commit, head)
	}
	return nil
}

func headOf(dir string) string {
	head, _ := os.ReadFile(filepath.Join(dir, ".git/HEAD"))
	return strings.TrimSpace(string(head))
}
