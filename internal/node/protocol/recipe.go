package protocol

// Recipe is the part of a rule.Build that the builder's container needs.
// It is a type of its own, so that the programs on a node need not link Kubernetes' API types.
type Recipe struct {
	Setup     []string     `json:"setup,omitempty"`
	Source    RecipeSource `json:"source"`
	Patches   []string     `json:"patches,omitempty"`
	Directory string       `json:"directory,omitempty"`
	Command   []string     `json:"command,omitempty"`
	Firmware  string       `json:"firmware,omitempty"`

	FirmwareDownloads []FirmwareDownload `json:"firmwareDownloads,omitempty"`
}

// FirmwareDownload has the fields of a rule.FirmwareDownload.
type FirmwareDownload struct {
	Name   string `json:"name"`
	URL    string `json:"url"`
	SHA256 string `json:"sha256"`
}

// RecipeSource has the fields of a rule.BuildSource.
type RecipeSource struct {
	URL    string `json:"url,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	Git    string `json:"git,omitempty"`
	Commit string `json:"commit,omitempty"`
	Path   string `json:"path,omitempty"`
}
