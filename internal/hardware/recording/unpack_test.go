package recording_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/hardware/recording"
)

func archiveOf(t *testing.T, headers ...tar.Header) []byte {
	t.Helper()
	var file bytes.Buffer
	compressed := gzip.NewWriter(&file)
	archive := tar.NewWriter(compressed)
	for _, header := range headers {
		must(t, archive.WriteHeader(&header))
	}
	_ = archive.Close() // A header may promise more than follows.
	must(t, compressed.Close())
	return file.Bytes()
}

func TestBadArchivesAreRefused(t *testing.T) {
	link := func(name, target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
	}
	good := archiveOf(t, tar.Header{Name: "sys/bus/"})
	for name, tc := range map[string]struct {
		data []byte
		want string
	}{
		"text":            {[]byte("kind: Device, and so on"), "not a .tar.gz"},
		"cut short":       {good[:len(good)-4], "unexpected EOF"},
		"another archive": {archiveOf(t, tar.Header{Name: "README"}), "holds no sys/bus"},
		"name outside":    {archiveOf(t, tar.Header{Name: "sys/../../beside"}), "outside the archive"},
		"pipe":            {archiveOf(t, tar.Header{Name: "sys/x", Typeflag: tar.TypeFifo}), "is not a file"},
		"huge":            {archiveOf(t, tar.Header{Name: "sys/x", Size: 1 << 40}), "more than 256 MiB"},
		"absolute link":   {archiveOf(t, link("sys/x", "/beside")), "not a plain path"},
		"link outside":    {archiveOf(t, link("sys/x", "../../beside")), "not a plain path"},
		"out by two":      {archiveOf(t, link("sys/x", ".."), link("sys/y", "x/../beside")), "not a plain path"},
		"below a link":    {archiveOf(t, link("sys/x", ".."), link("sys/x/y", "../../beside")), "file exists"},
		"linked index":    {archiveOf(t, link("sys/bus/usb", "../deep/er")), "is a link"},
	} {
		t.Run(name, func(t *testing.T) {
			parent := t.TempDir()
			dir := filepath.Join(parent, "into")
			must(t, os.Mkdir(dir, 0o755))
			if err := recording.Unpack(bytes.NewReader(tc.data), dir); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want %s", err, tc.want)
			}
			if entries, _ := os.ReadDir(parent); len(entries) != 1 {
				t.Errorf("wrote outside the directory: %v", entries)
			}
		})
	}
}
