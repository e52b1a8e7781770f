package yamldoc

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// File is a file's content, or why it could not be read.
type File struct {
	Name string
	Data []byte
	Err  error
	// Origin says how the file was come by, and so how sure it is that it holds documents.
	Origin Origin
}

// Origin is how a File was come by.
type Origin int

// The values of Origin. Any file but a RuleFile may also be a manifest that holds rule files, such as Helm values.
const (
	// RuleFile is what the controller reads. All of it must be documents.
	RuleFile Origin = iota
	// Named was given on the command line, and InFolder is in a folder that was.
	Named
	InFolder
	// InRepository was found by a search of subfolders, where most files have nothing to do with hwrules.
	InRepository
)

// ReadDir reads a directory's *.yaml and *.yml files in order of name, following links as a ConfigMap mount needs.
// A file that cannot be read is returned with its Err set, so that it is not taken for deleted.
func ReadDir(dir string) ([]File, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, entry := range entries {
		if !isDocumentFile(entry.Name()) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		switch info, err := os.Stat(path); {
		case err != nil:
			files = append(files, File{Name: path, Err: withoutPath(err)})
		case info.IsDir():
		case !info.Mode().IsRegular():
			// Opening a pipe would wait for ever.
			files = append(files, File{Name: path, Err: errors.New("not a regular file")})
		default:
			files = append(files, ReadFile(path))
		}
	}
	return files, nil
}

// Subfolders returns the folders below dir that may hold rule files, at any depth. It follows no links, and leaves out
// hidden folders and the templates of Helm charts.
func Subfolders(dir string) ([]string, error) {
	var folders []string
	// Unlike os.DirFS, this takes names that are not UTF-8. The separator makes it enter a dir that is itself a link.
	root := dir + string(filepath.Separator)
	err := filepath.WalkDir(root, func(folder string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || folder == root {
			return err
		}
		if strings.HasPrefix(entry.Name(), ".") || holdsChartTemplates(folder) {
			return fs.SkipDir
		}
		folders = append(folders, folder)
		return nil
	})
	return folders, err
}

func holdsChartTemplates(folder string) bool {
	_, err := os.Stat(filepath.Join(filepath.Dir(folder), "Chart.yaml"))
	return filepath.Base(folder) == "templates" && err == nil
}

// isDocumentFile leaves out hidden files and editors' locks. Swap files and backups have other extensions.
func isDocumentFile(name string) bool {
	return HasExtension(name) && !strings.ContainsAny(name[:1], ".#~")
}

// HasExtension reports whether a name ends in .yaml or .yml.
func HasExtension(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	return extension == ".yaml" || extension == ".yml"
}

// ReadFile reads one file, as Read does.
func ReadFile(path string) File {
	f, err := os.Open(path)
	if err != nil {
		return File{Name: path, Err: withoutPath(err)}
	}
	defer func() { _ = f.Close() }()
	return Read(path, f)
}

// Read stops one byte past MaxFileSize, which is enough for Parse to refuse the file.
func Read(name string, r io.Reader) File {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	return File{Name: name, Data: data, Err: withoutPath(err)}
}

// withoutPath avoids naming the file twice in a message that starts with its name.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
