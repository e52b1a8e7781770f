package build

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
)

type archiveKind int

const (
	tarArchive archiveKind = iota
	zipArchive
	debArchive
)

// format is told by a file's first bytes, since a URL need not end in its extension.
type format struct {
	magic string
	kind  archiveKind
	// toTar takes the file as its last argument, and prints a plain tar archive.
	toTar []string
}

var formats = []format{
	{"PK\x03\x04", zipArchive, nil},
	{"!<arch>", debArchive, []string{"dpkg-deb", "--fsys-tarfile"}},
	{"\x1f\x8b", tarArchive, []string{"gzip", "-dc"}},
	{"\x1f\x9d", tarArchive, []string{"gzip", "-dc"}},
	{"\xfd7zXZ", tarArchive, []string{"xz", "-dc"}},
	{"\x5d\x00\x00", tarArchive, []string{"xz", "-dc"}},
	{"\x28\xb5\x2f\xfd", tarArchive, []string{"zstd", "-dc"}},
	{"BZh", tarArchive, []string{"bzip2", "-dc"}},
	{"LZIP", tarArchive, []string{"lzip", "-dc"}},
	{"", tarArchive, []string{"cat"}},
}

// unpack measures an archive first, so that nothing is written of one that is too large.
func (b Builder) unpack(ctx context.Context, archive, dir string) (archiveKind, error) {
	f, err := formatOf(archive)
	if err != nil {
		return 0, err
	}
	if f.kind == zipArchive {
		err = measureZip(archive)
	} else {
		err = b.measureTar(ctx, slices.Concat(f.toTar, []string{archive}))
	}
	if err != nil {
		return 0, err
	}
	switch f.kind {
	case debArchive:
		return f.kind, b.run(ctx, dir, "dpkg-deb", "--extract", archive, dir)
	case zipArchive:
		return f.kind, b.run(ctx, dir, "unzip", "-q", archive)
	}
	return f.kind, b.run(ctx, dir, "tar", "--no-same-owner", "-xf", archive)
}

func formatOf(archive string) (format, error) {
	file, err := os.Open(archive)
	if err != nil {
		return format{}, err
	}
	start, err := io.ReadAll(io.LimitReader(file, 512))
	if err = errors.Join(err, file.Close()); err != nil {
		return format{}, err
	}
	if strings.HasPrefix(http.DetectContentType(start), "text/html") {
		return format{}, errors.New("it is a web page; give the URL of the archive itself, which must need no login")
	}
	return formats[slices.IndexFunc(formats, func(f format) bool { return bytes.HasPrefix(start, []byte(f.magic)) })], nil
}

// Linux's own source is well within both.
const (
	maxUnpacked = 4 << 30
	maxEntries  = 250_000
)

var (
	errTooLarge = fmt.Errorf("it unpacks to more than %d GiB", maxUnpacked>>30)
	errTooMany  = fmt.Errorf("it has more than %d files", maxEntries)
)

// tally adds up an archive's entries.
type tally struct{ bytes, entries uint64 }

func (t *tally) add(size uint64) error {
	if size > maxUnpacked-t.bytes {
		return errTooLarge
	}
	if t.bytes, t.entries = t.bytes+size, t.entries+1; t.entries > maxEntries {
		return errTooMany
	}
	return nil
}

// measureTar stops at the header that passes a limit, without reading that file.
func (b Builder) measureTar(ctx context.Context, toTar []string) error {
	reader, writer := io.Pipe()
	ended := make(chan error)
	go func() {
		err := b.runInto(ctx, writer, b.Work, toTar...)
		_ = writer.CloseWithError(err)
		ended <- err
	}()
	// The program ends when its output is closed. If it fails before that, the reader gets its error.
	defer func() { _ = reader.Close(); <-ended }()
	var total tally
	for archive := tar.NewReader(reader); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF):
			return errors.New("it is no whole tar or zip archive, nor a Debian package")
		case err != nil:
			return err
		}
		if err := total.add(uint64(header.Size)); err != nil {
			return err
		}
	}
}

func measureZip(name string) error {
	archive, err := zip.OpenReader(name)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	var total tally
	for _, file := range archive.File {
		if err := total.add(file.UncompressedSize64); err != nil {
			return err
		}
	}
	// unzip would write past the size that an entry states. Go's reader fails there.
	for _, file := range archive.File {
		content, err := file.Open()
		if err == nil {
			_, err = io.Copy(io.Discard, content)
		}
		if err != nil && !errors.Is(err, zip.ErrAlgorithm) {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return nil
}
