// Package rulefiles reads the documents that a command is given with -f.
package rulefiles

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/lint"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

// Flag is -f: files, directories or - for standard input.
type Flag struct {
	Paths     []string
	recursive bool
	// Warned is set once a warning about the files has been printed.
	Warned bool
	// incomplete is set once Read has reported an error, and so has left a file out.
	incomplete bool
}

func AddFlag(cmd *cobra.Command) *Flag {
	f := &Flag{}
	cmd.Flags().StringArrayVarP(&f.Paths, "filename", "f", nil, "a `file` of documents, a directory of them, or - for standard input; may be repeated")
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml"))
	return f
}

// AddRecursiveFlag adds -f together with -R.
func AddRecursiveFlag(cmd *cobra.Command) *Flag {
	f := AddFlag(cmd)
	cmd.Flags().BoolVarP(&f.recursive, "recursive", "R", false, "read subfolders too, and pass over the files that have nothing to do with hwrules")
	return f
}

func (f *Flag) Given() bool { return len(f.Paths) > 0 }

func (f *Flag) Recursive() bool { return f.recursive }

// TakeArgs treats a command's arguments as more files, because the shell turns -f *.yaml into one flag and further arguments.
func (f *Flag) TakeArgs(_ *cobra.Command, args []string) error {
	if len(args) > 0 && !f.Given() {
		return fmt.Errorf("unexpected argument %q; give files with -f", args[0])
	}
	f.Paths = append(f.Paths, args...)
	return nil
}

// TakeYAMLArgs is for a command that has arguments of its own. It takes only existing YAML files, and returns the rest.
func (f *Flag) TakeYAMLArgs(args []string) (own []string) {
	for _, arg := range args {
		if _, err := os.Stat(arg); err == nil && f.Given() && yamldoc.HasExtension(arg) {
			f.Paths = append(f.Paths, arg)
		} else {
			own = append(own, arg)
		}
	}
	return own
}

// Load builds the files' documents, as build does. Without -f, the set holds only the shipped Devices.
func (f *Flag) Load(cmd *cobra.Command) (*ruleset.Set, error) { return f.Assemble(cmd, f.Read(cmd)) }

func (f *Flag) Read(cmd *cobra.Command) []yamldoc.File {
	files, diags := f.ReadPaths(cmd, f.Paths)
	f.Report(cmd, diags)
	f.incomplete = diags.HasErrors()
	return files
}

// Assemble prints errors and warnings to standard error, and returns errReported if there are errors.
func (f *Flag) Assemble(cmd *cobra.Command, files []yamldoc.File) (*ruleset.Set, error) {
	set, diags := lint.Load(files)
	if f.Report(cmd, diags); diags.HasErrors() || f.incomplete {
		return nil, display.ErrReported
	}
	return set, nil
}

func (f *Flag) Report(cmd *cobra.Command, diags diag.List) {
	display.PrintDiagnostics(cmd, diags)
	f.Warned = f.Warned || diags.HasWarnings()
}

// ReadPaths reads each file once, and adds the shipped ones that Helm values among them turn on. A file that cannot be read has its Err set.
func (f *Flag) ReadPaths(cmd *cobra.Command, paths []string) (files []yamldoc.File, diags diag.List) {
	seen := map[string]bool{}
	for _, path := range paths {
		if seen[filepath.Clean(path)] {
			continue
		}
		found, warning := f.readPath(cmd, path)
		if warning != "" {
			diags.Warnf(diag.Position{File: path}, "%s", warning)
		}
		for _, file := range found {
			if name := filepath.Clean(file.Name); !seen[name] {
				files, seen[name] = append(files, file), true
			}
		}
		seen[filepath.Clean(path)] = true
	}
	shipped, aboutNames := turnedOn(files)
	return append(files, shipped...), append(diags, aboutNames...)
}

func (f *Flag) readPath(cmd *cobra.Command, path string) (files []yamldoc.File, warning string) {
	if path == "-" {
		return withOrigin(yamldoc.Named, readStdin(cmd)), ""
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return withOrigin(yamldoc.Named, yamldoc.ReadFile(path)), ""
	}
	subfolders, err := yamldoc.Subfolders(path)
	switch files = readFolder(path); {
	case f.recursive && err != nil:
		return []yamldoc.File{{Name: path, Err: err}}, ""
	case f.recursive:
		for _, folder := range subfolders {
			files = append(files, readFolder(folder)...)
		}
		files = withOrigin(yamldoc.InRepository, files...)
	default:
		hasDocuments := func(folder string) bool {
			return slices.ContainsFunc(readFolder(folder), yamldoc.File.MentionsDocuments)
		}
		if i := slices.IndexFunc(subfolders, hasDocuments); i >= 0 && cmd.Flags().Lookup("recursive") != nil {
			return files, fmt.Sprintf("subfolders are not read, and %s has documents; add -R", subfolders[i])
		}
	}
	if len(files) == 0 {
		return nil, "the directory has no *.yaml or *.yml files"
	}
	return files, ""
}

func readFolder(path string) []yamldoc.File {
	files, err := yamldoc.ReadDir(path)
	if err != nil {
		return []yamldoc.File{{Name: path, Err: err}}
	}
	return withOrigin(yamldoc.InFolder, files...)
}

func withOrigin(origin yamldoc.Origin, files ...yamldoc.File) []yamldoc.File {
	for i := range files {
		files[i].Origin = origin
	}
	return files
}

// readStdin gives up on Ctrl-C, which a read from a terminal would not notice.
func readStdin(cmd *cobra.Command) yamldoc.File {
	const name = "<stdin>"
	read := make(chan yamldoc.File, 1)
	go func() { read <- yamldoc.Read(name, cmd.InOrStdin()) }()
	select {
	case file := <-read:
		return file
	case <-cmd.Context().Done():
		return yamldoc.File{Name: name, Err: context.Cause(cmd.Context())}
	}
}

// Overlay builds the documents in force with those of the files in place of any of the same kind and name.
func (f *Flag) Overlay(cmd *cobra.Command, inForce []*ruleset.Document) (*ruleset.Set, error) {
	var edited []*ruleset.Document
	broken := false
	for _, file := range f.Read(cmd) {
		documents, diags := ruleset.ParseFile(file, nil)
		f.Report(cmd, diags)
		edited = append(edited, documents...)
		broken = broken || diags.HasErrors()
	}
	if broken || f.incomplete {
		return nil, display.ErrReported
	}
	kept := slices.DeleteFunc(inForce, func(old *ruleset.Document) bool {
		return slices.ContainsFunc(edited, func(d *ruleset.Document) bool { return d.ID == old.ID })
	})
	set, diags := ruleset.Assemble(append(kept, edited...))
	for _, fault := range ruleset.CheckAdded(kept, edited) {
		diags = append(diags, fault.Diagnostic)
	}
	f.Report(cmd, diags)
	if diags.HasErrors() {
		return nil, display.ErrReported
	}
	f.Report(cmd, lint.Warnings(set))
	return set, nil
}

// StrictError is what --strict makes of documents that have no errors.
func StrictError(hasDocuments, warned bool) error {
	switch {
	case !hasDocuments:
		return errors.New("--strict: there are no documents")
	case warned:
		return errors.New("--strict: there are warnings")
	}
	return nil
}

func CountDocuments(set *ruleset.Set) []string {
	written := slices.DeleteFunc(slices.Clone(set.Rules), func(r *ruleset.Rule) bool { return r.Pool != "" })
	var parts []string
	add := func(n int, kind string) {
		if n > 0 {
			parts = append(parts, display.Counted(n, kind))
		}
	}
	add(len(set.UserDevices), device.Kind)
	add(len(written), rule.Kind)
	add(len(set.Modes), rule.WorkloadModeKind)
	add(len(set.Pools), rule.PoolKind)
	return parts
}

// ReadOr returns the files of -f, else the fallback, else the shipped Rules.
func (f *Flag) ReadOr(cmd *cobra.Command, fallback []yamldoc.File) []yamldoc.File {
	switch {
	case f.Given():
		return f.Read(cmd)
	case len(fallback) > 0:
		return fallback
	}
	return Shipped("*.yaml")
}
