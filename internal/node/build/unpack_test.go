package build

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

func gzipped(t *testing.T, data []byte) []byte {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, err := writer.Write(data)
	must(t, errors.Join(err, writer.Close()))
	return packed.Bytes()
}

// hugeTarball has a small file, and then one of zeros that passes the limit. Members of a gzip file may follow each other.
func hugeTarball(t *testing.T) []byte {
	var start bytes.Buffer
	archive := tar.NewWriter(&start)
	must(t, errors.Join(archive.AddFS(sourceTree), archive.WriteHeader(&tar.Header{Name: "zeros", Size: maxUnpacked})))
	return append(gzipped(t, start.Bytes()), bytes.Repeat(gzipped(t, make([]byte, 1<<20)), maxUnpacked>>20)...)
}

// zipOfZeros has a megabyte in each entry, whatever size that states.
func zipOfZeros(t *testing.T, stated ...uint64) []byte {
	var zeros, data bytes.Buffer
	deflater, _ := flate.NewWriter(&zeros, flate.BestSpeed)
	_, err := deflater.Write(make([]byte, 1<<20))
	must(t, errors.Join(err, deflater.Close()))
	archive := zip.NewWriter(&data)
	for i, size := range stated {
		entry, err := archive.CreateRaw(&zip.FileHeader{Name: fmt.Sprint("zeros", i), Method: zip.Deflate, UncompressedSize64: size, CompressedSize64: uint64(zeros.Len())})
		must(t, err)
		_, err = entry.Write(zeros.Bytes())
		must(t, err)
	}
	must(t, archive.Close())
	return data.Bytes()
}

func TestAnArchivePastALimitLeavesNothing(t *testing.T) {
	var crowded bytes.Buffer
	must(t, tar.NewWriter(&crowded).WriteHeader(&tar.Header{Name: "empty"}))
	huge := hugeTarball(t)
	for name, tt := range map[string]struct {
		data []byte
		want string
	}{
		"tar":            {huge, "it unpacks to more than 4 GiB"},
		"deb":            {debianPackage(t, "", huge), "it unpacks to more than 4 GiB"},
		"zip":            {zipOfZeros(t, 3<<30, 3<<30), "it unpacks to more than 4 GiB"},
		"zip that lies":  {zipOfZeros(t, 10), "zeros0: zip: not a valid zip file"},
		"too many files": {bytes.Repeat(gzipped(t, bytes.Repeat(crowded.Bytes(), 1000)), maxEntries/1000+1), "it has more than 250000 files"},
		"cut short":      {huge[:100], "unexpected end of file"},
		"no archive":     {[]byte("text"), "it is no whole tar or zip archive"},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "deb" {
				needs(t, "dpkg-deb")
			}
			b := newBuilder(t, serve(t, "archive", tt.data))
			if err := b.Compile(t.Context()); err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want %q", err, tt.want)
			}
			if left := listing(b.Work+"/source") + listing(b.Output+"/downloads"); left != "" {
				t.Errorf("left are %s", left)
			}
		})
	}
}

func TestACloneThatGrowsPastTheLimitIsStopped(t *testing.T) {
	needs(t, "git")
	// This stands in for ssh and a server that never ends. The file is sparse.
	t.Setenv("GIT_SSH_COMMAND", "truncate -s 5G .git/endless; cat >/dev/null #")
	t.Setenv("GIT_SSH_VARIANT", "simple")
	b := newBuilder(t, protocol.RecipeSource{Git: "ssh://localhost/demo", Commit: strings.Repeat("a", 40)})
	if err := b.Compile(t.Context()); !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
	if left := listing(b.Work+"/source") + listing(b.Output+"/downloads"); left != "" {
		t.Errorf("left are %s", left)
	}
}
