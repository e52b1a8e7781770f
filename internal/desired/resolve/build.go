package resolve

import (
	"slices"

	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/pkg/rule"
)

// build fills in a recipe's variables. Patches are left alone, since Makefiles write their own variables in the same way.
func (e *expander) build(recipe rule.Build, arch string) *revision.Build {
	recipe.Image = e.image(recipe.Image)
	source := &recipe.Source
	for _, field := range []*string{&source.URL, &source.SHA256, &source.Git, &source.Commit, &source.Path} {
		*field = e.plain(*field)
	}
	recipe.FirmwareDownloads = slices.Clone(recipe.FirmwareDownloads)
	for i := range recipe.FirmwareDownloads {
		firmware := &recipe.FirmwareDownloads[i]
		firmware.URL, firmware.SHA256 = e.plain(firmware.URL), e.plain(firmware.SHA256)
	}
	recipe.Setup, recipe.Command = e.words(recipe.Setup), e.words(recipe.Command)
	env := map[string]string{}
	for name, value := range recipe.Env {
		env[name] = e.plain(value)
	}
	recipe.Env = env
	return &revision.Build{Build: recipe, Arch: arch}
}

func (e *expander) words(words []string) []string {
	var expanded []string
	for _, word := range words {
		expanded = append(expanded, e.plain(word))
	}
	return expanded
}
