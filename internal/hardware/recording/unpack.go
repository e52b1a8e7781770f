package recording

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// The limits are far above a large server's recording.
const (
	maxEntries = 200_000
	maxBytes   = 256 << 20
)

// indexes are the directories whose links a scan follows by their text, which is safe only if they are not links themselves.
var indexes = []string{top, top + "/bus", top + "/bus/*", top + "/bus/*/devices", top + "/dev", top + "/dev/*"}

// Unpack writes a recording into an empty directory, where it makes sys/.
// Recordings come from strangers, so nothing is written outside the directory, and no link leads out of it.
func Unpack(r io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	plain, err := gzip.NewReader(r)
	if err != nil {
		return fmt.Errorf("not a .tar.gz: %w", err)
	}
	limited := &io.LimitedReader{R: plain, N: maxBytes}
	links, err := unpackFiles(tar.NewReader(limited), root)
	if err == nil {
		// The checksum comes after the archive's end.
		_, err = io.Copy(io.Discard, limited)
	}
	if limited.N == 0 {
		return fmt.Errorf("it unpacks to more than %d MiB", maxBytes>>20)
	} else if err != nil {
		return err
	}
	// Links are created last, so that no file is written through one, and the check of each link's target stays true.
	for _, link := range links {
		if err := root.Symlink(link.Linkname, link.Name); err != nil {
			return err
		}
	}
	if _, err := root.Stat(top + "/bus"); err != nil {
		return fmt.Errorf("it holds no %s/bus", top)
	}
	return nil
}

// unpackFiles writes all but the links, which it returns.
func unpackFiles(archive *tar.Reader, root *os.Root) (links []*tar.Header, err error) {
	size := int64(0)
	for range maxEntries {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return links, nil
		} else if err != nil {
			return nil, err
		}
		// A sparse file is larger than what is read for it.
		size += min(header.Size, maxBytes+1)
		if size > maxBytes {
			return nil, fmt.Errorf("it unpacks to more than %d MiB", maxBytes>>20)
		}
		header.Name = path.Clean(header.Name)
		if err := check(header); err != nil {
			return nil, err
		}
		if err := root.MkdirAll(path.Dir(header.Name), 0o755); err != nil {
			return nil, err
		}
		switch header.Typeflag {
		case tar.TypeDir:
			err = root.MkdirAll(header.Name, 0o755)
		case tar.TypeSymlink:
			links = append(links, header)
		default:
			err = writeFile(root, header.Name, archive)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("it has %d entries or more", maxEntries)
}

func check(header *tar.Header) error {
	name, target := header.Name, header.Linkname
	switch {
	case !filepath.IsLocal(name):
		return fmt.Errorf("%q is outside the archive", name)
	case header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeReg:
		return nil
	case header.Typeflag != tar.TypeSymlink:
		return fmt.Errorf("%q is not a file, a directory or a symbolic link", name)
	case path.IsAbs(target) || path.Clean(target) != target || !filepath.IsLocal(path.Join(path.Dir(name), target)):
		return fmt.Errorf("the link %q leads to %q, which is not a plain path within the archive", name, target)
	case slices.ContainsFunc(indexes, func(glob string) bool { fits, _ := path.Match(glob, name); return fits }):
		return fmt.Errorf("%q is a link, and not a directory", name)
	}
	return nil
}

func writeFile(root *os.Root, name string, content io.Reader) error {
	file, err := root.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
