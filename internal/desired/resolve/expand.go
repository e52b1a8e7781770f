package resolve

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/pkg/rule"
)

// reference is Kubernetes' syntax: $$ is an escape, $(NAME) a variable.
var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

var kernelNumbers = regexp.MustCompile(`^(\d+)\.(\d+)(?:\.(\d+))?`)

const fullVersion = "KERNEL_FULL_VERSION"

// maxSubstituted is all that fits in the annotation in which a DaemonSet holds its revision.
const maxSubstituted = 256 << 10

// expander substitutes one node's variables.
type expander struct {
	values map[string]string
	// usedKernel records that the result holds for this kernel alone.
	usedKernel bool
	// used holds the names of the variables that have been substituted.
	used map[string]bool
	// substituted counts the bytes that variables have given. Past maxSubstituted, the result is void.
	substituted int
}

// KernelNumbers returns the numbers that a kernel's release starts with. One that it lacks is 0.
func KernelNumbers(release string) (x, y, z string) {
	numbers := kernelNumbers.FindStringSubmatch(release)
	if numbers == nil {
		return "0", "0", "0"
	}
	return numbers[1], numbers[2], cmp.Or(numbers[3], "0")
}

// KernelAsTag spells a release for an image's tag or a label's value, neither of which can hold the + of 6.6.31+rpt-rpi-v8.
func KernelAsTag(release string) string {
	return strings.ReplaceAll(strings.TrimSuffix(release, "+"), "+", "_")
}

func newExpander(kernel, arch string) *expander {
	x, y, z := KernelNumbers(kernel)
	return &expander{used: map[string]bool{}, values: map[string]string{
		fullVersion:  kernel,
		"KERNEL_XYZ": x + "." + y + "." + z,
		"KERNEL_X":   x, "KERNEL_Y": y, "KERNEL_Z": z,
		"ARCH": arch,
	}}
}

// expand makes one pass, so a value that looks like a reference stays text.
func (e *expander) expand(text, escape string, format func(name, value string) string) string {
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		if found == "$$" {
			return escape
		}
		name := found[2 : len(found)-1]
		value, known := e.values[name]
		if !known {
			return found
		}
		e.substituted += len(value)
		if e.substituted > maxSubstituted {
			return ""
		}
		e.used[name] = true
		e.usedKernel = e.usedKernel || strings.HasPrefix(name, "KERNEL_")
		return format(name, value)
	})
}

// version returns the value of a used variable that has VERSION in its name, other than the kernel's. The first by name counts.
func (e *expander) version() string {
	for _, name := range slices.Sorted(maps.Keys(e.used)) {
		if namesVersion(name) {
			return asVersion(e.values[name])
		}
	}
	return ""
}

func namesVersion(name string) bool {
	return name != fullVersion && strings.Contains(strings.ToUpper(name), "VERSION")
}

func asVersion(value string) string { return fmt.Sprintf("%.63s", strings.ToValidUTF8(value, "")) }

func (e *expander) plain(text string) string {
	return e.expand(text, "$", func(_, value string) string { return value })
}

// forKubelet is for fields that the kubelet expands once more.
func (e *expander) forKubelet(text string) string {
	return e.expand(text, "$$", func(_, value string) string { return strings.ReplaceAll(value, "$", "$$") })
}

func (e *expander) image(text string) string {
	return e.expand(text, "$", func(name, value string) string {
		if name == fullVersion {
			return KernelAsTag(value)
		}
		return value
	})
}

func (e *expander) settings(written []rule.Setting) []rule.Setting {
	var settings []rule.Setting
	for _, setting := range written {
		setting.Value = e.plain(setting.Value)
		settings = append(settings, setting)
	}
	return settings
}

func (e *expander) container(c *corev1.Container) {
	c.Image = e.image(c.Image)
	for i := range c.Command {
		c.Command[i] = e.forKubelet(c.Command[i])
	}
	for i := range c.Args {
		c.Args[i] = e.forKubelet(c.Args[i])
	}
	for i := range c.Env {
		c.Env[i].Value = e.forKubelet(c.Env[i].Value)
	}
}

func (e *expander) pod(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	if template == nil {
		return nil
	}
	template = template.DeepCopy()
	for i := range template.Spec.InitContainers {
		e.container(&template.Spec.InitContainers[i])
	}
	for i := range template.Spec.Containers {
		e.container(&template.Spec.Containers[i])
	}
	return template
}
