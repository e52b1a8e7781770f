// Package image builds container images from scratch, without Docker.
package image

import (
	"archive/tar"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// File is a file in an image, which anyone may read and run. It is a copy of
// Source, a symbolic link to Link, or else holds Content.
type File struct {
	Path    string
	Source  string
	Link    string
	Content []byte
}

// Spec describes a Linux image of one layer.
type Spec struct {
	Arch   string // default amd64
	Files  []File
	Config v1.Config
	// Uncompressed saves time when the image never crosses a network.
	Uncompressed bool
}

// Build assembles the image. The same files always give the same digest.
func (s Spec) Build() (v1.Image, error) {
	archive, err := tarOf(s.Files)
	if err != nil {
		return nil, err
	}
	layer := static.NewLayer(archive, types.DockerUncompressedLayer)
	if !s.Uncompressed {
		if layer, err = tarball.LayerFromOpener(layer.Uncompressed, tarball.WithCompressedCaching); err != nil {
			return nil, err
		}
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: cmp.Or(s.Arch, "amd64"),
		Config:       s.Config,
		RootFS:       v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// Write writes the image as a tarball for `docker load` or `ctr images import`.
func (s Spec) Write(w io.Writer, reference string) error {
	tag, err := name.NewTag(reference)
	if err != nil {
		return err
	}
	img, err := s.Build()
	if err != nil {
		return err
	}
	return tarball.Write(tag, img, w)
}

func tarOf(files []File) ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	dirs := map[string]bool{".": true}
	for _, file := range files {
		if err := file.write(w, dirs); err != nil {
			return nil, fmt.Errorf("adding %s: %w", file.Path, err)
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}

func (f File) write(w *tar.Writer, dirs map[string]bool) error {
	target := strings.TrimPrefix(path.Clean(f.Path), "/")
	if err := writeDir(w, path.Dir(target), dirs); err != nil {
		return err
	}
	if f.Link != "" {
		return w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: target, Linkname: f.Link, Mode: 0o777})
	}
	var err error
	if f.Source != "" {
		f.Content, err = os.ReadFile(f.Source)
		if err != nil {
			return err
		}
	}
	if err := w.WriteHeader(&tar.Header{Name: target, Mode: 0o755, Size: int64(len(f.Content))}); err != nil {
		return err
	}
	_, err = w.Write(f.Content)
	return err
}

func writeDir(w *tar.Writer, dir string, written map[string]bool) error {
	if written[dir] {
		return nil
	}
	written[dir] = true
	if err := writeDir(w, path.Dir(dir), written); err != nil {
		return err
	}
	return w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir + "/", Mode: 0o755})
}
