package yamldoc_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

// mount updates a.yaml the way the kubelet updates a ConfigMap volume.
func mount(t *testing.T, dir, content string) {
	t.Helper()
	write(t, filepath.Join(dir, "..2026_"+content, "a.yaml"), content)
	must(t, os.Symlink("..2026_"+content, filepath.Join(dir, "..data_tmp")))
	must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	if err := os.Symlink("..data/a.yaml", filepath.Join(dir, "a.yaml")); !os.IsExist(err) {
		must(t, err)
	}
}

func TestReadDirTakesOnlyDocumentFiles(t *testing.T) {
	dir := t.TempDir()
	mount(t, dir, "mounted")
	for _, name := range []string{"b.yml", "C.YAML", ".b.yml.swp", ".#b.yml", "#b.yml#", "b.yml~", "b.yml.bak", "README.md", "sub.yaml/d.yaml"} {
		write(t, filepath.Join(dir, name), "text")
	}
	must(t, os.Symlink("nowhere", filepath.Join(dir, "dangling.yaml")))

	files, err := yamldoc.ReadDir(dir)
	must(t, err)
	got := map[string]string{}
	for _, file := range files {
		got[filepath.Base(file.Name)] = string(file.Data)
		if file.Err != nil {
			got[filepath.Base(file.Name)] = file.Err.Error()
		}
	}
	want := map[string]string{"a.yaml": "mounted", "b.yml": "text", "C.YAML": "text", "dangling.yaml": "no such file or directory"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWatchFollowsADirectoryThatAppearsAndIsReplaced(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "parent", "rules")
	ctx, cancel := context.WithCancel(t.Context())
	read, done := make(chan string, 100), make(chan error)
	go func() {
		done <- yamldoc.Watch(ctx, dir, func() { read <- string(yamldoc.ReadFile(filepath.Join(dir, "a.yaml")).Data) })
	}()
	await := func(want string) {
		t.Helper()
		for timeout := time.After(20 * time.Second); ; {
			select {
			case got := <-read:
				if got == want {
					return
				}
			case <-timeout:
				t.Fatalf("never read %q", want)
			}
		}
	}
	await("")
	mount(t, dir, "one")
	await("one")
	mount(t, dir, "two")
	await("two")
	must(t, os.RemoveAll(dir))
	write(t, filepath.Join(dir, "a.yaml"), "three")
	await("three")
	must(t, os.Rename(dir, dir+".old"))
	write(t, filepath.Join(dir, "a.yaml"), "four")
	await("four")
	write(t, filepath.Join(dir, "a.yaml"), "five")
	await("five")
	cancel()
	must(t, <-done)
}

func TestSubfoldersMayHaveAnyName(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	if err := os.MkdirAll(filepath.Join(dir, "caf\xe9", "rules"), 0o755); err != nil {
		t.Skip("this file system takes only UTF-8:", err)
	}
	must(t, os.Symlink(dir, link))
	for _, root := range []string{dir, dir + "/", link} {
		got, err := yamldoc.Subfolders(root)
		must(t, err)
		if diff := cmp.Diff([]string{filepath.Join(root, "caf\xe9"), filepath.Join(root, "caf\xe9", "rules")}, got); diff != "" {
			t.Error(diff)
		}
	}
}
