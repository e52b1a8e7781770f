package bundle_test

import (
	"bytes"
	"encoding/pem"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/node/apply/kmod/kmodtest"
	"github.com/hwrules/hwrules/internal/node/bundle"
	"github.com/hwrules/hwrules/internal/node/bundle/bundletest"
)

const vermagic = "vermagic=6.1.0 SMP modversions"

func read(t *testing.T, file string) []byte {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestModulesAreLaidOutByTheirOwnNames(t *testing.T) {
	dir := t.TempDir()
	kmodtest.Write(t, filepath.Join(dir, "src/demo-current.ko.xz"), vermagic, "name=demo", "alias=pci:v00001AC1d*", "softdep=pre: crc8")
	kmodtest.Write(t, filepath.Join(dir, "copy/demo.ko"), vermagic, "name=demo", "alias=pci:v00001AC1d*", "softdep=pre: crc8")
	elsewhere := filepath.Join(t.TempDir(), "built.ko")
	kmodtest.Write(t, elsewhere, vermagic)
	if err := os.Symlink(elsewhere, filepath.Join(dir, "base-lib.ko")); err != nil {
		t.Fatal(err)
	}
	b, err := bundle.Read(os.DirFS(dir), "6.1.0")
	if err != nil {
		t.Fatal(err)
	}
	files := b.Files()
	got := append(slices.Sorted(maps.Keys(files)), string(files["lib/modules/6.1.0/modules.alias"]), string(files["lib/modules/6.1.0/modules.softdep"]), b.Arch)
	if diff := cmp.Diff([]string{
		"lib/modules/6.1.0/extra/base_lib.ko", "lib/modules/6.1.0/extra/demo.ko", "lib/modules/6.1.0/modules.alias", "lib/modules/6.1.0/modules.softdep",
		"alias pci:v00001AC1d* demo\n", "softdep demo pre: crc8\n", "amd64",
	}, got); diff != "" {
		t.Error(diff)
	}
	if !bytes.HasPrefix(files["lib/modules/6.1.0/extra/demo.ko"], []byte("\x7fELF")) {
		t.Error("the module is still compressed")
	}
}

func TestWhatIsNoSetOfModulesForTheKernelIsRefused(t *testing.T) {
	for message, fill := range map[string]func(dir string){
		"no .ko file":                            func(string) {},
		"a.ko was built for kernel 6.2.0, not 6": func(dir string) { kmodtest.Write(t, dir+"/a.ko", "vermagic=6.2.0 SMP") },
		"does not say which kernel":              func(dir string) { kmodtest.Write(t, dir+"/a.ko") },
		"a.ko is not a kernel module":            func(dir string) { _ = os.WriteFile(dir+"/a.ko", []byte("text"), 0o644) },
		"a.ko is no plain file":                  func(dir string) { _ = syscall.Mkfifo(dir+"/a.ko", 0o644) },
		"with b.ko, the modules have more than 2 GiB": func(dir string) {
			kmodtest.Write(t, dir+"/a.ko", vermagic)
			kmodtest.Write(t, dir+"/b.ko", vermagic)
			_ = os.Truncate(dir+"/b.ko", bundle.MaxSize)
		},
		"different builds of module a": func(dir string) {
			kmodtest.Write(t, dir+"/one/a.ko", vermagic)
			kmodtest.Write(t, dir+"/two/a.ko", vermagic, "version=2")
		},
	} {
		dir := t.TempDir()
		fill(dir)
		if _, err := bundle.Read(os.DirFS(dir), "6.1.0"); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
}

func TestASignatureVerifiesWithOpenSSLAndReplacesAnEarlierOne(t *testing.T) {
	module := []byte("\x7fELF, with a line's end\r\nthat must stay as it is\n")
	signed := module
	var certificates []string
	for _, der := range []bool{false, true} {
		keyFile, certificateFile := bundletest.NewKey(t, t.TempDir())
		certificate := read(t, certificateFile)
		if block, _ := pem.Decode(certificate); der {
			certificate = block.Bytes
		}
		signer, err := bundle.NewSigner(read(t, keyFile), certificate)
		if err == nil {
			signed, err = signer.Sign(signed)
		}
		if err == nil {
			err = bundletest.Verify(t, signed, certificateFile)
		}
		if err != nil {
			t.Fatal(err)
		}
		certificates = append(certificates, certificateFile)
	}
	if unsigned, _ := bundle.SplitSignature(signed); !bytes.Equal(unsigned, module) {
		t.Errorf("below the signature is %q", unsigned)
	}
	if bundletest.Verify(t, signed, certificates[0]) == nil {
		t.Error("the first key's certificate verifies the second key's signature")
	}
}

// sign-file makes its message with these options of OpenSSL's. A kernel refuses this key's certificate, whose validity starts in the year 1.
func TestASignatureIsByteForByteThatOfSignFile(t *testing.T) {
	if _, err := exec.LookPath("openssl"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	keyFile, certificateFile := bundletest.NewKey(t, t.TempDir())
	key, keyErr := os.ReadFile(keyFile)
	certificate, certificateErr := os.ReadFile(certificateFile)
	signer, signerErr := bundle.NewSigner(key, certificate)
	openssl := exec.Command("openssl", "cms", "-sign", "-binary", "-noattr", "-nocerts", "-md", "sha256", "-outform", "DER", "-inkey", keyFile, "-signer", certificateFile)
	openssl.Stdin = strings.NewReader("module")
	want, err := openssl.Output()
	if err = errors.Join(keyErr, certificateErr, signerErr, err); err != nil {
		t.Fatal(err)
	}
	signed, err := signer.Sign([]byte("module"))
	if _, got := bundle.SplitSignature(signed); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %x, %v\nwant %x", got, err, want)
	}
}

func TestAKeyMustBelongToItsCertificate(t *testing.T) {
	key, _ := bundletest.NewKey(t, t.TempDir())
	_, certificate := bundletest.NewKey(t, t.TempDir())
	if _, err := bundle.NewSigner(read(t, key), read(t, certificate)); err == nil || !strings.Contains(err.Error(), "does not match") {
		t.Errorf("got %v", err)
	}
}
