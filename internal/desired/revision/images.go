package revision

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// DriverImages lists the images of the revision's driver, its builder included.
func (c *Content) DriverImages() []string {
	if c.Driver != nil && c.Driver.Build != nil {
		return append([]string{c.Driver.Build.Image}, c.Driver.podImages()...)
	}
	return c.Driver.podImages()
}

// Images lists all of the user's images in the revision, the driver's first.
func (c *Content) Images() []string {
	return distinct(slices.Concat(c.DriverImages(), imagesIn(c.Workload), imagesIn(c.Test)))
}

// PodImages lists the user's images that a node needs in order to run the revision, once any driver is built.
func (c *Content) PodImages() []string {
	return distinct(slices.Concat(c.Driver.podImages(), imagesIn(c.Workload), imagesIn(c.Test)))
}

// TestImages lists those of the revision's test.
func (c *Content) TestImages() []string { return distinct(imagesIn(c.Test)) }

func (d *Driver) podImages() []string {
	if d == nil {
		return nil
	}
	var images []string
	if d.Image != "" {
		images = append(images, d.Image)
	}
	if d.Installer != nil {
		images = append(images, d.Installer.Image)
	}
	return append(images, imagesIn(d.Daemon)...)
}

func imagesIn(template *corev1.PodTemplateSpec) []string {
	if template == nil {
		return nil
	}
	var images []string
	for _, container := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
		images = append(images, container.Image)
	}
	return images
}

// distinct keeps the first of each.
func distinct(images []string) []string {
	var kept []string
	for _, image := range images {
		if !slices.Contains(kept, image) {
			kept = append(kept, image)
		}
	}
	return kept
}
