package build

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// maxDownload is several times the largest driver's source.
const maxDownload = 2 << 30

func withNetworkDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, 30*time.Minute, errors.New("it has taken 30 minutes"))
}

// download returns a file with that checksum. It asks the server only if no earlier build has left one.
func (b Builder) download(ctx context.Context, url, sum string) (string, error) {
	if name := downloadName(sum); name != "" {
		if kept := filepath.Join(b.Output, name); hasSum(kept, sum) {
			_, _ = fmt.Fprintln(b.Log, "using the node's copy of the file with the sha256", sum)
			return kept, nil
		}
	}
	ctx, cancel := withNetworkDeadline(ctx)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", fmt.Errorf("the download failed: %w", err)
	}
	// The checksum is that of the file as it is stored. Without this, Go would decompress one that a server labels as gzip.
	request.Header.Set("Accept-Encoding", "identity")
	unchecked, hash := filepath.Join(b.Output, downloadsDir, "unchecked"), sha256.New()
	if err := save(request, unchecked, hash, maxDownload); err != nil {
		return "", fmt.Errorf("the download failed: %w", err)
	}
	if got := fmt.Sprintf("%x", hash.Sum(nil)); !strings.EqualFold(got, sum) {
		return "", errors.Join(fmt.Errorf("the checksum is wrong: %s has the sha256 %s, and the rule has %s; if you trust that file, put its sum in the rule",
			request.URL.Redacted(), got, sum), os.Remove(unchecked))
	}
	file := filepath.Join(b.Output, downloadName(sum))
	return file, os.Rename(unchecked, file)
}

func hasSum(name, sum string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return err == nil && strings.EqualFold(fmt.Sprintf("%x", hash.Sum(nil)), sum)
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
