package build

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/node/apply/kmod/kmodtest"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// buildAndKeep plays the three containers of a build's pod.
func buildAndKeep(t *testing.T, store Store, key string, b Builder) error {
	t.Helper()
	store.LendDownloads(b.Recipe, b.Output)
	if err := b.Compile(t.Context()); err != nil {
		return err
	}
	wantFile(t, b.Output+"/modules/demo.ko", "one\npatched\nthe host's headers\n")
	kmodtest.Write(t, b.Output+"/modules/demo.ko", "vermagic="+kernel)
	result, err := ReadResult(b.Output, kernel, b.Recipe)
	must(t, err)
	return store.Keep(key, "demo", result)
}

func TestALaterBuildNeedsNoServer(t *testing.T) {
	for kind, source := range map[string]func(*testing.T) protocol.RecipeSource{"url": tarball, "git": repository} {
		t.Run(kind, func(t *testing.T) {
			store, source, chip := Store{Dir: t.TempDir(), Kernel: kernel}, source(t), serve(t, "chip-4.2.bin", []byte("code"))
			builder := func(gone string) Builder {
				b := newBuilder(t, source)
				if b.Recipe.Source.URL += gone; kind == "git" {
					b.Recipe.Source.URL, b.Recipe.Source.Git = "", source.Git+gone
				}
				b.Recipe.FirmwareDownloads = []protocol.FirmwareDownload{{Name: "sub/chip.bin", URL: chip.URL + gone, SHA256: strings.ToUpper(chip.SHA256)}}
				return b
			}
			must(t, buildAndKeep(t, store, "first", builder("")))
			must(t, buildAndKeep(t, store, "second", builder(".gone")))
			// Each build has its own copy, so pruning the first loses nothing.
			must(t, store.discard("first"))
			must(t, buildAndKeep(t, store, "third", builder(".gone")))
			wantFile(t, store.Dir+"/third/firmware/sub/chip.bin", "code")
			wantFile(t, store.Dir+"/third/firmware/sub/fw.bin", "firmware")

			copies, _ := filepath.Glob(store.Dir + "/*/downloads/*")
			for _, file := range copies {
				data, err := os.ReadFile(file)
				must(t, err)
				write(t, file, strings.Replace(string(data), "one\ntwo", "one\ntw0", 1)+"damage")
			}
			if err := buildAndKeep(t, store, "fourth", builder(".gone")); err == nil || !strings.Contains(err.Error(), "the download") {
				t.Errorf("with damaged copies and no server, got %v", err)
			}
			must(t, buildAndKeep(t, store, "fourth", builder("")))
		})
	}
}

func TestALinkIsNotKeptAsADownload(t *testing.T) {
	store, b := Store{Dir: t.TempDir(), Kernel: kernel}, newBuilder(t, tarball(t))
	write(t, b.Root+"/tls.key", "secret")
	b.Recipe.Command[0] += "; ln -sf " + b.Root + "/tls.key " + filepath.Join(b.Output, downloadName(b.Recipe.Source.SHA256))
	must(t, buildAndKeep(t, store, "one", b))
	if kept := listing(store.Dir + "/one/downloads"); kept != "" {
		t.Errorf("kept %s", kept)
	}
}
