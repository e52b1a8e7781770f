// Package reboot asks a host to reboot.
package reboot

import (
	"fmt"
	"os"
	"path/filepath"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// Sentinel creates the file that a reboot daemon such as kured watches for.
func Sentinel(root, name string) error {
	// /var/run is often an absolute link, which must not lead into the container.
	file, err := securejoin.SecureJoin(root, name)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(file), 0o755)
	}
	if err == nil {
		err = os.WriteFile(file, nil, 0o644)
	}
	if err != nil {
		return fmt.Errorf("creating the reboot sentinel: %w; name a file in a writable directory", err)
	}
	return nil
}
