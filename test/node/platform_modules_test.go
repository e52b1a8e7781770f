package node_test

import (
	"bytes"
	"errors"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/release/image"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

func TestRenamedAndCompressedModulesLoad(t *testing.T) {
	// Alone, because the trace shows every rule's loads.
	n := alone(t)
	dir := "/opt/lib/modules/" + n.Kernel + "/updates"
	renamed := n.moduleFiles(dir, "eql")[0]
	renamed.Path = strings.Replace(renamed.Path, "eql.ko", "eql-current.ko", 1)
	foreign := image.File{Path: path.Join(dir, "crc7.ko.xz"), Content: n.compressedAsByDefault("crc7")}
	lab.Check(t, n.Import(t.Context(), "lab.test/packaged:1", image.Spec{Files: []image.File{renamed, foreign}}))

	loadFlags := n.traceModuleLoads()
	n.turnOn("packaged")
	n.awaitReady("packaged")
	n.expectLoaded("eql", true)
	n.expectLoaded("crc7", true)
	if n.OS != guest.Debian12 {
		// 4 is MODULE_INIT_COMPRESSED_FILE. The kernel has refused the second file, which then went in from memory.
		n.expect("flags of each finit_module", loadFlags(), []string{"4", "4"})
	} else {
		n.expect("flags of each finit_module", loadFlags(), []string{"0"})
	}

	n.change(func() { n.turnOff("packaged") })
	n.expectLoaded("eql", false)
}

// compressedAsByDefault returns a module in xz with a CRC64, which the kernel's own decompressor does not know.
func (n node) compressedAsByDefault(module string) []byte {
	n.t.Helper()
	index, err := kmod.ReadIndex(filepath.Dir(n.moduleFiles("/", module)[0].Source), "/")
	lab.Check(n.t, err)
	file, err := index.Read(module)
	lab.Check(n.t, err)
	var compressed bytes.Buffer
	writer, err := xz.WriterConfig{CheckSum: xz.CRC64}.NewWriter(&compressed)
	lab.Check(n.t, err)
	_, err = writer.Write(file.Data)
	lab.Check(n.t, errors.Join(err, writer.Close()))
	return compressed.Bytes()
}

// traceModuleLoads returns a function that gives the flags of each finit_module that hwrules has called since.
func (n node) traceModuleLoads() func() []string {
	n.t.Helper()
	const tracing = "/tmp/tracing"
	const enable = tracing + "/events/syscalls/sys_enter_finit_module/enable"
	n.exec("mkdir", "-p", tracing)
	n.exec("mount", "-t", "tracefs", "tracefs", tracing)
	n.write(enable, "1")
	n.t.Cleanup(func() {
		n.write(enable, "0")
		n.exec("umount", tracing)
	})
	return func() (flags []string) {
		for _, call := range tracedLoad.FindAllStringSubmatch(n.exec("cat", tracing+"/trace"), -1) {
			flags = append(flags, call[1])
		}
		return flags
	}
}

var tracedLoad = regexp.MustCompile(`hwrules-apply-.*sys_finit_module\(.*flags: (?:0x)?(\w+)\)`)
