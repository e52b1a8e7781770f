package build

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// These tests build with a command that stands for the compiler. test/build runs the real one, and DKMS.

const kernel = "6.1.0-test"

var sourceTree = fstest.MapFS{
	"demo-1.0/src/demo.c":    {Data: []byte("one\ntwo\n")},
	"demo-1.0/fw/sub/fw.bin": {Data: []byte("firmware")},
}

const patchText = "--- a/src/demo.c\n+++ b/src/demo.c\n@@ -1,2 +1,2 @@\n one\n-two\n+patched"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func needs(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
			t.Skip(err)
		}
	}
}

func write(t *testing.T, file, content string) {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644)))
}

// serve returns a pinned source for a file. Like some servers, it labels a .gz as gzip-encoded.
func serve(t *testing.T, name string, data []byte) protocol.RecipeSource {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/"+name {
			http.NotFound(w, r)
			return
		}
		if strings.HasSuffix(name, ".gz") {
			w.Header().Set("Content-Encoding", "gzip")
		}
		_, _ = w.Write(data)
	}))
	t.Cleanup(server.Close)
	return protocol.RecipeSource{URL: server.URL + "/" + name, SHA256: fmt.Sprintf("%x", sha256.Sum256(data))}
}

func tarball(t *testing.T) protocol.RecipeSource {
	var data bytes.Buffer
	compressed := gzip.NewWriter(&data)
	archive := tar.NewWriter(compressed)
	must(t, errors.Join(archive.AddFS(sourceTree), archive.Close(), compressed.Close()))
	return serve(t, "demo.tar.gz", data.Bytes())
}

func newBuilder(t *testing.T, source protocol.RecipeSource) Builder {
	needs(t, "patch", "tar")
	b := Builder{
		Recipe: protocol.Recipe{
			Source: source, Patches: []string{patchText}, Directory: "src", Firmware: "fw",
			Command: []string{`cat demo.c "$KERNEL_DIR/Makefile" > demo.ko`},
		},
		Kernel: kernel, Root: t.TempDir(), HostRoot: t.TempDir(), Work: t.TempDir(), Output: t.TempDir(), Log: io.Discard,
	}
	write(t, b.HostRoot+"/usr/src/linux-headers-"+kernel+"/Makefile", "the host's headers\n")
	return b
}

func wantFile(t *testing.T, file, want string) {
	t.Helper()
	if got, err := os.ReadFile(file); string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", file, got, err, want)
	}
}

func TestEachKindOfSourceIsPatchedAndBuilt(t *testing.T) {
	for kind, source := range map[string]func(*testing.T, *Builder) protocol.RecipeSource{
		"tar": func(t *testing.T, _ *Builder) protocol.RecipeSource { return tarball(t) },
		"zip": func(t *testing.T, _ *Builder) protocol.RecipeSource {
			needs(t, "unzip")
			var data bytes.Buffer
			archive := zip.NewWriter(&data)
			must(t, errors.Join(archive.AddFS(sourceTree), archive.AddFS(fstest.MapFS{"__MACOSX/._demo-1.0": {}}), archive.Close()))
			return serve(t, "zip/v1.0", data.Bytes())
		},
		"path": func(t *testing.T, b *Builder) protocol.RecipeSource {
			must(t, os.CopyFS(b.Root+"/usr/src", sourceTree))
			return protocol.RecipeSource{Path: "/usr/src/demo-1.0"}
		},
		"git": func(t *testing.T, _ *Builder) protocol.RecipeSource { return repository(t) },
	} {
		t.Run(kind, func(t *testing.T) {
			b := newBuilder(t, protocol.RecipeSource{})
			b.Recipe.Source = source(t, &b)
			must(t, b.Compile(t.Context()))
			wantFile(t, b.Output+"/modules/demo.ko", "one\npatched\nthe host's headers\n")
			wantFile(t, b.Output+"/firmware/sub/fw.bin", "firmware")
		})
	}
}

// repository pins a commit that a later one has followed, on the branch main.
func repository(t *testing.T) protocol.RecipeSource {
	needs(t, "git")
	dir := t.TempDir()
	must(t, os.CopyFS(dir, sourceTree))
	dir += "/demo-1.0"
	git := func(args ...string) string {
		output, err := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...).Output()
		must(t, err)
		return strings.TrimSpace(string(output))
	}
	git("init", "-b", "main")
	git("add", ".")
	git("commit", "-m", "pinned")
	pinned := git("rev-parse", "HEAD")
	write(t, dir+"/src/demo.c", "later\n")
	git("commit", "-am", "later")
	git("tag", "v2")
	return protocol.RecipeSource{Git: dir, Commit: pinned}
}

func TestAFailureNamesItsStep(t *testing.T) {
	for message, spoil := range map[string]func(*Builder){
		"setup failed: E: Unable to locate package dkmss": func(b *Builder) {
			b.Recipe.Setup = []string{"echo Reading; echo E: Unable to locate package dkmss; exit 100"}
		},
		"setup failed: the builder image has no apt-gett": func(b *Builder) { b.Recipe.Setup = []string{"apt-gett", "update"} },
		"answers 404 Not Found":                           func(b *Builder) { b.Recipe.Source.URL += ".old" },
		"the checksum is wrong: http":                     func(b *Builder) { b.Recipe.Source.SHA256 = strings.Repeat("0", 64) },
		"cannot be unpacked: it is a web page":            func(b *Builder) { b.Recipe.Source = serve(t, "demo.tar", []byte("<html>")) },
		"patch 2 does not apply: Hunk #1 FAILED": func(b *Builder) {
			b.Recipe.Patches = append(b.Recipe.Patches, strings.Replace(patchText, "+patched", "+other", 1))
		},
		"patch 1 does not apply: Hunk #1 FAILED": func(b *Builder) {
			b.Recipe.Patches = []string{"--- a/src/demo.c\n+++ b/src/demo.c\n@@ -1,4 +1,5 @@\n aaa\n bbb\n+added\n ccc\n ddd\n"}
		},
		"configure: error: *** Unable to build an empty module.": func(b *Builder) {
			b.Recipe.Command = []string{`printf 'checking for a... grep: a: No such file or directory\nconfigure: error:\n\n\t*** Unable to build an empty module.\nmore\n'; exit 1`}
		},
		"put that in command": func(b *Builder) {
			b.Recipe.Command, b.Recipe.Patches = nil, []string{"--- /dev/null\n+++ b/src/Makefile\n@@ -0,0 +1 @@\n+modules:\n"}
		},
		"run ./configure and make, put those in command": func(b *Builder) {
			b.Recipe.Command, b.Recipe.Patches = nil, []string{"--- /dev/null\n+++ b/src/configure\n@@ -0,0 +1 @@\n+true\n"}
		},
		"firmware chip.bin: the checksum is wrong": func(b *Builder) {
			b.Recipe.FirmwareDownloads = []protocol.FirmwareDownload{{Name: "chip.bin", URL: b.Recipe.Source.URL, SHA256: "../../escape"}}
		},
		"no directory source; at its top are: fw, src": func(b *Builder) { b.Recipe.Directory = "source" },
		"no dkms.conf, Kbuild or Makefile":             func(b *Builder) { b.Recipe.Command = nil },
		"the firmware cannot be copied":                func(b *Builder) { b.Recipe.Firmware = "firmware" },
		"compiling failed: demo.c:3:1: error: first": func(b *Builder) {
			b.Recipe.Command = []string{`printf 'CC -Werror=x\ndemo.c:1:1: warning: w\ndemo.c:3:1: error: first\ndemo.c:4:1: error: second\nmake: *** Error 2\n'; exit 2`}
		},
		"the headers of kernel 6.2.0 are missing; install linux-headers-6.2.0 on the node": func(b *Builder) {
			b.Kernel = "6.2.0"
			write(t, b.HostRoot+"/usr/lib/os-release", "ID=ubuntu\nID_LIKE=debian\n")
		},
	} {
		b := newBuilder(t, tarball(t))
		spoil(&b)
		if err := b.Compile(t.Context()); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
}

// Most drivers' Makefiles say M=$(PWD).
func TestACommandWithoutAShellHasPWD(t *testing.T) {
	b := newBuilder(t, tarball(t))
	var log strings.Builder
	b.Recipe.Command, b.Log = []string{"printenv", "PWD"}, &log
	must(t, b.Compile(t.Context()))
	if want := "\n" + b.Work + "/source/demo-1.0/src\n"; !strings.Contains(log.String(), want) {
		t.Errorf("the log lacks %q:\n%s", want, &log)
	}
}

func TestATagIsNoPin(t *testing.T) {
	source := repository(t)
	source.Commit = "main"
	b := newBuilder(t, source)
	if err := b.Compile(t.Context()); err == nil || !strings.Contains(err.Error(), "commit") {
		t.Errorf("got %v", err)
	}
}

func TestTheBuildersOwnHeadersComeFirst(t *testing.T) {
	b := newBuilder(t, tarball(t))
	b.Recipe.Setup = []string{"sh", "-c", `mkdir -p "$0" && echo installed > "$0/Makefile"`, b.Root + "/usr/src/kernels/" + kernel}
	must(t, b.Compile(t.Context()))
	wantFile(t, b.Output+"/modules/demo.ko", "one\npatched\ninstalled\n")
}

func TestTheHostsHeadersGetTheirOwnPathsInTheBuilder(t *testing.T) {
	b := newBuilder(t, tarball(t))
	write(t, b.HostRoot+"/usr/src/linux-headers-common/Makefile", "common")
	must(t, link("/usr/src/linux-headers-common", b.HostRoot+"/usr/lib/modules/"+kernel+"/source"))
	must(t, b.Compile(t.Context()))
	wantFile(t, b.Root+"/lib/modules/"+kernel+"/source/Makefile", "common")
	wantFile(t, b.Root+"/usr/src/linux-headers-common/Makefile", "common")
	wantFile(t, b.Root+"/lib/modules/"+kernel+"/build/Makefile", "the host's headers\n")
}

func TestEachSystemsHeadersPackage(t *testing.T) {
	for _, tt := range []struct{ kernel, osRelease, want string }{
		{"6.12.47+rpt-rpi-2712", "ID=debian", "linux-headers-6.12.47+rpt-rpi-2712"},
		{"6.8.12-9-pve", "ID=debian", "proxmox-headers-6.8.12-9-pve"},
		{"5.14.0-503.el9.x86_64", "ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n", "kernel-devel-5.14.0-503.el9.x86_64"},
		{"6.6.0", "", "the package that has them"},
	} {
		if got := headersPackage(tt.kernel, tt.osRelease); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.kernel, got, tt.want)
		}
	}
}

func TestAPatchMayHaveDriftedAtItsEdges(t *testing.T) {
	b := newBuilder(t, protocol.RecipeSource{Path: "/source"})
	write(t, b.Root+"/source/src/demo.c", "1\n2\n3\n4\n5\n6\n7\n")
	b.Recipe.Firmware = ""
	b.Recipe.Patches = []string{"--- a/src/demo.c\n+++ b/src/demo.c\n@@ -1,7 +1,7 @@\n a\n b\n 3\n-4\n+four\n 5\n c\n d\n"}
	must(t, b.Compile(t.Context()))
	wantFile(t, b.Output+"/modules/demo.ko", "1\n2\n3\nfour\n5\n6\n7\nthe host's headers\n")
}

func TestBTFStaysOffUnderAConfigureScript(t *testing.T) {
	needs(t, "make")
	// The make that runs the tests sets both.
	t.Setenv("MAKEFLAGS", "")
	t.Setenv("GNUMAKEFLAGS", "")
	must(t, os.Unsetenv("GNUMAKEFLAGS"))
	for _, want := range []string{"[y]\n", "[]\n"} {
		b := newBuilder(t, tarball(t))
		b.Recipe.Command = []string{`MAKEFLAGS=; printf 'CONFIG_DEBUG_INFO_BTF_MODULES=y\nall: ; @echo [$(CONFIG_DEBUG_INFO_BTF_MODULES)] >demo.ko' | make -f -`}
		must(t, b.Compile(t.Context()))
		wantFile(t, b.Output+"/modules/demo.ko", want)
		// The first recipe had MAKEFLAGS of its own.
		must(t, os.Unsetenv("MAKEFLAGS"))
	}
}

func TestADownloadPastTheLimitLeavesNothing(t *testing.T) {
	for _, saysItsSize := range []bool{true, false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if saysItsSize {
				w.Header().Set("Content-Length", "9000000")
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			}
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<16))
			}
		}))
		t.Cleanup(server.Close)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		must(t, err)
		dir := t.TempDir()
		err = save(request, dir+"/download", io.Discard, 1<<20)
		if err == nil || !strings.Contains(err.Error(), "more than 1 MiB") || listing(dir) != "" {
			t.Errorf("got %v, and the files %q", err, listing(dir))
		}
	}
}
