package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// source is a driver's code, ready to be patched.
type source struct {
	top string
	// deb is the Debian package that it came in, or "".
	deb string
}

func (b Builder) fetch(ctx context.Context) (source, error) {
	from, dir := b.Recipe.Source, filepath.Join(b.Work, "source")
	if err := os.Mkdir(dir, 0o755); err != nil {
		return source{}, err
	}
	switch {
	case from.Git != "":
		return source{top: dir}, b.checkOut(ctx, dir)
	case from.Path != "":
		if err := b.run(ctx, dir, "cp", "-a", filepath.Join(b.Root, from.Path)+"/.", "."); err != nil {
			return source{}, fmt.Errorf("the source cannot be copied from the builder image: %w", err)
		}
		return source{top: dir}, nil
	}
	archive, err := b.download(ctx, from.URL, from.SHA256)
	if err != nil {
		return source{}, err
	}
	kind, err := b.unpack(ctx, archive, dir)
	if err != nil {
		return source{}, errors.Join(fmt.Errorf("the download cannot be unpacked: %w", err), os.Remove(archive))
	}
	if kind == debArchive {
		return source{top: topOf(dir), deb: archive}, nil
	}
	return source{top: topOf(dir)}, nil
}

// topOf finds the source in what was unpacked. A DKMS package has it in /usr/src, and most archives in their only directory.
func topOf(dir string) string {
	if packaged, _ := filepath.Glob(filepath.Join(dir, "usr/src/*/dkms.conf")); len(packaged) == 1 {
		return filepath.Dir(packaged[0])
	}
	entries, _ := os.ReadDir(dir)
	// A Mac adds this to each zip that it makes.
	if entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == "__MACOSX" }); len(entries) == 1 && entries[0].IsDir() {
		return filepath.Join(dir, entries[0].Name())
	}
	return dir
}
