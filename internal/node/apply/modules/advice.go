package modules

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// advice words what to change on a host whose modules hwrules only verifies.
type advice struct {
	talos bool
	// why says what keeps hwrules from making the change itself.
	why string
}

func adviceFor(h change.Host, spec protocol.Spec) advice {
	switch {
	case spec.Task.OnTalos || isTalos(h):
		return advice{talos: true, why: "Talos lets no pod load or unload a module"}
	case spec.VerifyOnly:
		return advice{why: "the rule has verifyOnly"}
	}
	return advice{why: "the node withholds the capability SYS_MODULE"}
}

// isTalos only chooses the wording of advice, so a host whose os-release cannot be read counts as another system.
func isTalos(h change.Host) bool {
	file, _ := securejoin.SecureJoin(h.Root, "/etc/os-release")
	text, _ := os.ReadFile(file)
	return slices.Contains(strings.Fields(string(text)), "ID=talos")
}

// talosExtensions names the official system extension that brings a module.
var talosExtensions = map[string]string{
	"amdgpu": "amdgpu", "apex": "gasket-driver", "gasket": "gasket-driver", "hailo_pci": "hailort", "i915": "i915",
	"intel_vpu": "intel-npu", "rocket": "rockchip-rknn", "uinput": "uinput", "uvcvideo": "v4l-uvc-drivers", "xe": "xe",
}

// NotLoaded is the error for an in-tree module that the host has to load itself.
func NotLoaded(h change.Host, spec protocol.Spec, name string) error {
	return errors.New(adviceFor(h, spec).toLoad([]wantedModule{{Module: records.Module{Name: name}}}, func(string) bool { return true }))
}

// toLoad is for modules that are not loaded. installed says whether the host has a module's file.
func (a advice) toLoad(missing []wantedModule, installed func(string) bool) string {
	var names, entries, toInstall []string
	for _, w := range missing {
		names, entries = append(names, w.Name), append(entries, talosEntry(w))
		if source := a.sourceOf(w.Name); !installed(w.Name) && !slices.Contains(toInstall, source) {
			toInstall = append(toInstall, source)
		}
	}
	steps := "have the host load what is missing, as from a file in /etc/modules-load.d"
	if a.talos {
		steps = fmt.Sprintf("add this to the machine configuration: machine: {kernel: {modules: [%s]}}", strings.Join(entries, ", "))
	}
	if len(toInstall) > 0 {
		steps = fmt.Sprintf("install %s, then %s", strings.Join(toInstall, " and "), steps)
	}
	subject := "module " + names[0] + " is"
	if len(names) > 1 {
		subject = "modules " + strings.Join(names, ", ") + " are"
	}
	return fmt.Sprintf("%s not loaded, and %s; %s", subject, a.why, steps)
}

func (a advice) sourceOf(module string) string {
	if extension, known := talosExtensions[module]; known && a.talos {
		return "the system extension siderolabs/" + extension
	}
	return a.packaging() + " that has " + module
}

// packaging is what a host gets its modules in.
func (a advice) packaging() string {
	if a.talos {
		return "a system extension"
	}
	return "a package"
}

// talosEntry is a module as an item of machine.kernel.modules.
func talosEntry(w wantedModule) string {
	if len(w.Parameters) == 0 {
		return fmt.Sprintf("{name: %s}", w.Name)
	}
	var parameters []string
	for _, key := range slices.Sorted(maps.Keys(w.Parameters)) {
		parameters = append(parameters, strconv.Quote(key+"="+w.Parameters[key]))
	}
	return fmt.Sprintf("{name: %s, parameters: [%s]}", w.Name, strings.Join(parameters, ", "))
}

// toBootWith advises the kernel's command line, because that reaches a module however early it loads, and can be verified.
func (a advice) toBootWith(arguments string) string {
	where := "the kernel's command line, and reboot"
	if a.talos {
		where = "customization.extraKernelArgs in the image's schematic, and upgrade to that image"
	}
	return fmt.Sprintf("%s, so add %s to %s", a.why, arguments, where)
}
