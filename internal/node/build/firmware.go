package build

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

func (b Builder) downloadFirmware(ctx context.Context) error {
	for _, firmware := range b.Recipe.FirmwareDownloads {
		if _, err := b.download(ctx, firmware.URL, firmware.SHA256); err != nil {
			return fmt.Errorf("firmware %s: %w", firmware.Name, err)
		}
	}
	return nil
}

// collectFirmware copies the recipe's directory of firmware, and then its downloads, which so take the place of a file there.
func (b Builder) collectFirmware(ctx context.Context, source string) error {
	if b.Recipe.Firmware != "" {
		dir := filepath.Join(source, b.Recipe.Firmware)
		if filepath.IsAbs(b.Recipe.Firmware) {
			dir = filepath.Join(b.Root, b.Recipe.Firmware)
		}
		// Links are followed here, where they lead to nothing that the source's scripts could not read anyway.
		if err := b.run(ctx, source, "cp", "-RL", dir+"/.", filepath.Join(b.Output, firmwareDir)); err != nil {
			return fmt.Errorf("the firmware cannot be copied: %w", err)
		}
	}
	for _, firmware := range b.Recipe.FirmwareDownloads {
		target := filepath.Join(b.Output, firmwareDir, firmware.Name)
		err := os.MkdirAll(filepath.Dir(target), 0o755)
		if err == nil {
			err = b.run(ctx, source, "cp", filepath.Join(b.Output, downloadName(firmware.SHA256)), target)
		}
		if err != nil {
			return fmt.Errorf("firmware %s cannot be copied: %w", firmware.Name, err)
		}
	}
	return nil
}
