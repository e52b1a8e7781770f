// Package recording saves what hwrules reads of a sysfs in a .tar.gz that is fit to be sent to strangers, and unpacks one.
package recording

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// top is the directory of the archive that stands for /sys.
const top = "sys"

// Write records the sysfs at root, and returns how many different serial numbers it replaced.
func Write(w io.Writer, root string) (serials int, err error) {
	entries, err := sysfs.Excerpt(root)
	if err != nil {
		return 0, err
	}
	entries, serials = anonymize(entries)
	return serials, pack(w, entries)
}

// pack names no owner and no time, so that one machine always gives the same bytes.
func pack(w io.Writer, entries []sysfs.Entry) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, e := range entries {
		header := &tar.Header{Name: path.Join(top, e.Path), Mode: 0o755, ModTime: time.Unix(0, 0)}
		var content string
		switch e.Type {
		case fs.ModeDir:
			header.Typeflag = tar.TypeDir
		case fs.ModeSymlink:
			header.Typeflag, header.Linkname = tar.TypeSymlink, e.Text
		default:
			content = e.Text + "\n"
			header.Typeflag, header.Mode, header.Size = tar.TypeReg, 0o644, int64(len(content))
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.WriteString(archive, content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}
