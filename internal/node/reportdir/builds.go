package reportdir

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2"
)

const (
	// buildsFile has a kept build's key on each line. The source cannot see the builds themselves.
	buildsFile = "_builds"
	// maxBuildsFile has room for 186 keys. A build that is left out is still found, by a pod.
	maxBuildsFile = 2 << 10
)

var buildKey = regexp.MustCompile(`(?m)^[0-9a-f]{10}$`)

// PutBuilds lists the keys of the builds that the host keeps.
func PutBuilds(dir string, keys []string) error {
	return renameio.WriteFile(filepath.Join(dir, buildsFile), []byte(strings.Join(keys, "\n")), 0o600, renameio.WithTempDir(dir))
}

// Builds returns those keys. Each becomes part of a label's key, so any other line is passed over.
func Builds(dir string) []string {
	file, err := os.Open(filepath.Join(dir, buildsFile))
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxBuildsFile))
	return buildKey.FindAllString(string(text), -1)
}
