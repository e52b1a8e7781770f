package build

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func tarballOf(t *testing.T, files fs.FS) []byte {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	must(t, errors.Join(archive.AddFS(files), archive.Close()))
	return gzipped(t, data.Bytes())
}

func debianPackage(t *testing.T, fields string, dataTarball []byte) []byte {
	control := "Package: demo-dkms\nVersion: 1.0\nArchitecture: all\nMaintainer: test\nDescription: test\n" + fields
	deb := []byte("!<arch>\n")
	add := func(name string, data []byte) {
		deb = fmt.Appendf(deb, "%-16s%-12d%-6d%-6d%-8d%-10d`\n%s%s", name, 0, 0, 0, 644, len(data), data, strings.Repeat("\n", len(data)%2))
	}
	add("debian-binary", []byte("2.0\n"))
	add("control.tar.gz", tarballOf(t, fstest.MapFS{"control": {Data: []byte(control), Mode: 0o644}}))
	add("data.tar.gz", dataTarball)
	return deb
}

// fakeApt stands for the builder image's, since the real one would change this machine. Once updated, it has all but the package absent.
const fakeApt = `#!/bin/sh
cd "$(dirname "$0")"
[ "$1" = update ] && exec touch updated
while [ "$1" != -- ]; do shift; done; shift
case "$*" in *absent*) echo "E: Unable to correct problems"; exit 100; esac
[ -e updated ] && printf '%s\n' "$@" >>installed
`

func packagedBuilder(t *testing.T, fields string) (b Builder, apt string) {
	needs(t, "dpkg-deb")
	apt = t.TempDir()
	must(t, os.WriteFile(apt+"/apt-get", []byte(fakeApt), 0o755))
	t.Setenv("PATH", apt+":"+os.Getenv("PATH"))
	return newBuilder(t, serve(t, "demo.deb", debianPackage(t, fields, tarballOf(t, sourceTree)))), apt
}

func TestAPackagesDependenciesAreThereForItsBuild(t *testing.T) {
	b, apt := packagedBuilder(t, "Pre-Depends: file\nDepends: dkms (>= 3), linux-headers-amd64 | linux-headers, libc6-dev | libc-dev\n")
	b.Recipe.Command = []string{"cp", apt + "/installed", "demo.ko"}
	must(t, b.Compile(t.Context()))
	wantFile(t, b.Output+"/modules/demo.ko", "file\ndkms (>= 3)\nlibc6-dev | libc-dev\n")
}

func TestADependencyThatCannotBeHadIsNamedOnlyIfTheBuildFails(t *testing.T) {
	b, apt := packagedBuilder(t, "Depends: absent (>= 2), file\n")
	must(t, b.Compile(t.Context()))
	wantFile(t, apt+"/installed", "file\n")

	b, _ = packagedBuilder(t, "Depends: absent (>= 2), file\n")
	b.Recipe.Command = []string{"echo 'error: no tool'; exit 1"}
	const want = "compiling failed: error: no tool. Before that, the package depends on absent (>= 2), which could not be installed: E: Unable to correct problems"
	if err := b.Compile(t.Context()); err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}
