package modules

import (
	"cmp"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
)

// A module has two names. depmod and modprobe.d go by its file's name, and the kernel by the name inside the file.
// They differ where a packager has renamed the file: Debian's nvidia-current.ko is the module nvidia.
// Holdings and sysfs use the kernel's name, so the catalog translates each name as it hands it out.

// kernelName returns the kernel's name for the module in a file. From then on the catalog knows the module by that name.
func (c *catalog) kernelName(fileName string) string {
	if !c.mayBeRenamed(c.index(fileName), fileName) {
		return fileName
	}
	file, err := c.file(fileName)
	if err != nil {
		return fileName // The error comes up again if the module has to be loaded.
	}
	if file.Name != fileName {
		c.rename(c.index(fileName), fileName, file)
	}
	return file.Name
}

func (c *catalog) kernelNames(fileNames []string) []string {
	var names []string
	for _, fileName := range fileNames {
		names = append(names, c.kernelName(fileName))
	}
	return names
}

// findRenamed looks into the files that may be renamed, for a module that the catalog does not have under its name.
func (c *catalog) findRenamed(name string) {
	for _, index := range []*kmod.Index{c.image, c.host} {
		if index == nil {
			continue
		}
		for _, fileName := range slices.Concat(c.config.InstallWords(name), index.Names()) {
			if !c.mayBeRenamed(index, fileName) {
				continue
			}
			if file, err := index.Read(fileName); err == nil && file.Name == name {
				c.rename(index, fileName, file)
				return
			}
		}
	}
}

// mayBeRenamed spares reading most files, which is slow for a large compressed module.
func (c *catalog) mayBeRenamed(index *kmod.Index, fileName string) bool {
	return !index.InTree(fileName) && index.Has(fileName) && !kmod.ReadLive(c.sys, fileName).Loaded
}

// nameInside is kernelName for a module that is not to be loaded. It leaves the catalog as it is.
func (c *catalog) nameInside(fileName string) string {
	if c.mayBeRenamed(c.host, fileName) {
		if file, err := c.host.Read(fileName); err == nil {
			return file.Name
		}
	}
	return fileName
}

// rename makes a file the one that stands for its module. Of several files, the image's wins. Then comes the one that the rule
// names, then the one that the host's install line names, and then the first that is found.
func (c *catalog) rename(index *kmod.Index, fileName string, file *kmod.File) {
	if index == c.host && c.inImage(file.Name) {
		return
	}
	if earlier, taken := c.renamed[file.Name]; taken && index == c.index(file.Name) {
		preferred := c.named[fileName] || slices.Contains(c.config.InstallWords(file.Name), fileName)
		if c.named[earlier] || !preferred {
			return
		}
	}
	index.Rename(fileName, file.Name)
	c.renamed[file.Name], c.files[file.Name] = fileName, file
}

// configNames returns the names under which modprobe.d can have lines for a module. The file's name is last.
func (c *catalog) configNames(name string) []string {
	if fileName, renamed := c.renamed[name]; renamed {
		return []string{name, fileName}
	}
	return []string{name}
}

// fileName returns the name under which modprobe knows a wanted module.
func fileName(o *change.Observation, module string) string {
	return cmp.Or(o.RenamedModules[module], module)
}
