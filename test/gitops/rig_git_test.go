package gitops_test

import (
	"errors"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// repository is a Git repository that is served on the loopback.
type repository struct {
	*rig
	dir, url string
	// head is the last commit.
	head string
}

// files gives the text of each by its path. "" deletes a file or a folder.
type files map[string]string

func (r *rig) newRepository() *repository {
	git, err := exec.LookPath("git")
	r.check(err)
	repo := &repository{rig: r, dir: r.t.TempDir()}
	repo.git("init", "--initial-branch=main")
	server := httptest.NewServer(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repo.dir, "GIT_HTTP_EXPORT_ALL=1"}})
	r.t.Cleanup(server.Close)
	repo.url = server.URL + "/.git"
	return repo
}

func (r *repository) git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-C", r.dir, "-c", "user.name=lab", "-c", "user.email=lab@example.com"}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	output, err := lab.Output(cmd)
	r.check(err)
	return strings.TrimSpace(output)
}

func (r *repository) commit(changes files) {
	r.t.Helper()
	for name, text := range changes {
		if path := filepath.Join(r.dir, name); text == "" {
			r.check(os.RemoveAll(path))
		} else {
			r.check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
		}
	}
	r.git("add", "--all")
	r.git("commit", "--message=Edit")
	r.head = r.git("rev-parse", "HEAD")
}

func (r *repository) revert() {
	r.t.Helper()
	r.git("revert", "--no-edit", "HEAD")
	r.head = r.git("rev-parse", "HEAD")
}
