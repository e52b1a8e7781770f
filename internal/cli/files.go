package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/cli/lint"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// fileFlag is -f: files, directories or - for standard input.
type fileFlag struct{ paths []string }

func addFileFlag(cmd *cobra.Command) *fileFlag {
	f := &fileFlag{}
	cmd.Flags().StringArrayVarP(&f.paths, "filename", "f", nil, "a `file` of documents, a directory of them, or - for standard input; may be repeated")
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml"))
	return f
}

func (f *fileFlag) given() bool { return len(f.paths) > 0 }

// takeArgs treats a command's arguments as more files, because the shell turns -f *.yaml into one flag and further arguments.
func (f *fileFlag) takeArgs(_ *cobra.Command, args []string) error {
	if len(args) > 0 && !f.given() {
		return fmt.Errorf("unexpected argument %q; give files with -f", args[0])
	}
	f.paths = append(f.paths, args...)
	return nil
}

// takeYAMLArgs is for a command that has arguments of its own. It takes only existing YAML files, and returns the rest.
func (f *fileFlag) takeYAMLArgs(args []string) (own []string) {
	for _, arg := range args {
		if _, err := os.Stat(arg); err == nil && f.given() && yamldoc.HasExtension(arg) {
			f.paths = append(f.paths, arg)
		} else {
			own = append(own, arg)
		}
	}
	return own
}

// load builds the files' documents, as loadFiles does. Without -f, the set holds only the shipped Devices.
func (f *fileFlag) load(cmd *cobra.Command) (*ruleset.Set, error) {
	return loadFiles(cmd, f.read(cmd))
}

func (f *fileFlag) read(cmd *cobra.Command) []yamldoc.File { return readPaths(cmd, f.paths) }

// readPaths reads each path once. A file that cannot be read has its Err set.
func readPaths(cmd *cobra.Command, paths []string) []yamldoc.File {
	var files []yamldoc.File
	for i, path := range paths {
		if !slices.Contains(paths[:i], path) {
			files = append(files, readPath(cmd, path)...)
		}
	}
	return files
}

func readPath(cmd *cobra.Command, path string) []yamldoc.File {
	if path == "-" {
		return []yamldoc.File{readStdin(cmd)}
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []yamldoc.File{yamldoc.ReadFile(path)}
	}
	files, err := yamldoc.ReadDir(path)
	if err != nil {
		return []yamldoc.File{{Name: path, Err: err}}
	}
	if len(files) == 0 {
		printDiagnostics(cmd, diag.List{{Position: diag.Position{File: path}, Warning: true, Message: "the directory has no *.yaml or *.yml files"}})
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

// loadFiles prints errors and warnings to standard error, and returns errReported if there are errors.
func loadFiles(cmd *cobra.Command, files []yamldoc.File) (*ruleset.Set, error) {
	set, diags := lint.Load(files)
	printDiagnostics(cmd, diags)
	if diags.HasErrors() {
		return nil, errReported
	}
	return set, nil
}
