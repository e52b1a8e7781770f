package source

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
)

// input is a place that Devices come from. When one of its files breaks, that file's last good version stays in use.
type input struct {
	read  func() ([]yamldoc.File, error)
	parse func(name string, data []byte) ([]*device.Device, diag.List)
	log   *slog.Logger
	// acceptPartial uses the valid Devices of a broken file, as long as that file has had no good version.
	acceptPartial bool

	files  []*inputFile
	listed bool
	err    error
}

type inputFile struct {
	yamldoc.File
	devices []*device.Device
	// parsed is whether any version has been good.
	parsed  bool
	problem string
}

// readPath reads a file or a directory. An absent one holds nothing.
func readPath(path string) ([]yamldoc.File, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case info.IsDir():
		return yamldoc.ReadDir(path)
	}
	return []yamldoc.File{yamldoc.ReadFile(path)}, nil
}

// reload reports whether the Devices may have changed.
func (in *input) reload() bool {
	read, err := in.read()
	in.err = err
	if err != nil {
		return false
	}
	changed := len(read) != len(in.files)
	files := make([]*inputFile, len(read))
	for i, file := range read {
		f := new(inputFile)
		if old := slices.IndexFunc(in.files, func(f *inputFile) bool { return f.Name == file.Name }); old >= 0 {
			f = in.files[old]
		}
		if f.Name == "" || f.Err != nil || file.Err != nil || !bytes.Equal(f.Data, file.Data) {
			in.update(f, file)
			changed = true
		}
		files[i] = f
	}
	in.files, in.listed = files, true
	return changed
}

func (in *input) update(f *inputFile, file yamldoc.File) {
	f.File, f.problem = file, ""
	if file.Err != nil {
		f.problem = file.Name + ": " + file.Err.Error()
		return
	}
	devices, diags := in.parse(file.Name, file.Data)
	for _, d := range diags {
		if f.problem == "" && !d.Warning {
			f.problem = d.String()
			continue
		}
		in.log.Warn("check this input", "at", d.Position.String(), "reason", d.Message)
	}
	if f.problem == "" {
		f.devices, f.parsed = devices, true
		in.log.Info("loaded Devices", "file", file.Name, "count", len(devices))
	} else if in.acceptPartial && !f.parsed && len(devices) > 0 {
		f.devices = devices
	}
}

// incomplete reports whether there may be Devices that this process has never seen.
// A partly accepted file counts as seen, because its error may never be fixed.
func (in *input) incomplete() bool {
	return !in.listed || slices.ContainsFunc(in.files, func(f *inputFile) bool { return !f.parsed && f.devices == nil })
}

func (in *input) errors() []string {
	var problems []string
	if in.err != nil {
		problems = append(problems, in.err.Error())
	}
	for _, f := range in.files {
		if f.problem != "" {
			problems = append(problems, f.problem)
		}
	}
	return problems
}
