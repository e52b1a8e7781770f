package build

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// maxDownload is several times the largest driver's source.
const maxDownload = 2 << 30

// fetch gets the source, and returns its top directory.
func (b Builder) fetch(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 30*time.Minute, errors.New("it has taken 30 minutes"))
	defer cancel()
	source, dir := b.Recipe.Source, filepath.Join(b.Work, "source")
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	switch {
	case source.Git != "":
		return dir, b.clone(ctx, dir)
	case source.Path != "":
		if err := b.run(ctx, dir, "cp", "-a", filepath.Join(b.Root, source.Path)+"/.", "."); err != nil {
			return "", fmt.Errorf("the source cannot be copied from the builder image: %w", err)
		}
		return dir, nil
	}
	archive, err := b.download(ctx)
	if err != nil {
		return "", err
	}
	if err := b.unpack(ctx, archive, dir); err != nil {
		return "", fmt.Errorf("the download cannot be unpacked: %w", err)
	}
	return topOf(dir), nil
}

// download returns the file only if it has the recipe's checksum.
func (b Builder) download(ctx context.Context) (string, error) {
	source := b.Recipe.Source
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source.URL, nil)
	if err != nil {
		return "", fmt.Errorf("the download failed: %w", err)
	}
	// The checksum is that of the file as it is stored. Without this, Go would decompress one that a server labels as gzip.
	request.Header.Set("Accept-Encoding", "identity")
	file, sum := filepath.Join(b.Work, "download"), sha256.New()
	if err := save(request, file, sum, maxDownload); err != nil {
		return "", fmt.Errorf("the download failed: %w", err)
	}
	if got := hex.EncodeToString(sum.Sum(nil)); !strings.EqualFold(got, source.SHA256) {
		return "", fmt.Errorf("the checksum is wrong: %s has the sha256 %s, and the rule has %s; if you trust that file, put its sum in the rule",
			request.URL.Redacted(), got, source.SHA256)
	}
	return file, nil
}

// save leaves no file if it fails.
func save(request *http.Request, name string, sum io.Writer, limit int64) error {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", request.URL.Redacted(), response.Status)
	}
	tooLarge := fmt.Errorf("%s has more than %d MiB", request.URL.Redacted(), limit>>20)
	if response.ContentLength > limit {
		return tooLarge
	}
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	size, err := io.Copy(io.MultiWriter(file, sum), io.LimitReader(response.Body, limit+1))
	if size > limit {
		err = tooLarge
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}

func (b Builder) unpack(ctx context.Context, archive, dir string) error {
	// A URL need not end in the file's extension.
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	start, err := io.ReadAll(io.LimitReader(file, 512))
	switch err = errors.Join(err, file.Close()); {
	case err != nil:
		return err
	case strings.HasPrefix(http.DetectContentType(start), "text/html"):
		return errors.New("it is a web page; give the URL of the archive itself, which must need no login")
	case bytes.HasPrefix(start, []byte("!<arch>")):
		return b.run(ctx, dir, "dpkg-deb", "--extract", archive, dir)
	case bytes.HasPrefix(start, []byte("PK\x03\x04")):
		return b.run(ctx, dir, "unzip", "-q", archive)
	}
	return b.run(ctx, dir, "tar", "--no-same-owner", "-xf", archive)
}

// topOf finds the source in what was unpacked. A DKMS package has it in /usr/src, and most archives in their only directory.
func topOf(dir string) string {
	if packaged, _ := filepath.Glob(filepath.Join(dir, "usr/src/*/dkms.conf")); len(packaged) == 1 {
		return filepath.Dir(packaged[0])
	}
	entries, _ := os.ReadDir(dir)
	// A Mac adds this to each zip that it makes.
	if entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == "__MACOSX" }); len(entries) == 1 && entries[0].IsDir() {
		return filepath.Join(dir, entries[0].Name())
	}
	return dir
}

func (b Builder) clone(ctx context.Context, dir string) error {
	source := b.Recipe.Source
	git := func(args ...string) error { return b.run(ctx, dir, append([]string{"git"}, args...)...) }
	err := git("init", "--quiet")
	if err == nil {
		err = git("remote", "add", "--", "origin", source.Git)
	}
	// Not every server hands out a single commit.
	if err == nil && git("fetch", "--depth=1", "--", "origin", source.Commit) != nil {
		err = git("fetch", "--tags", "origin")
	}
	if err == nil {
		err = git("checkout", "--quiet", "--detach", source.Commit)
	}
	if err == nil {
		err = git("submodule", "update", "--init", "--recursive")
	}
	if err != nil {
		return fmt.Errorf("the download of commit %s failed: %w", source.Commit, err)
	}
	// A variable can make the commit a branch's name, which would pin nothing.
	if head, _ := os.ReadFile(filepath.Join(dir, ".git/HEAD")); !strings.EqualFold(strings.TrimSpace(string(head)), source.Commit) {
		return fmt.Errorf("the checksum is wrong: %s is not a whole commit id; it stands for %s", source.Commit, strings.TrimSpace(string(head)))
	}
	return nil
}
