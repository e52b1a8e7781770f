package cli

import (
	"bytes"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/hardware/recording"
)

// record is scan --record. It says what the file holds, since people are asked to send it to strangers.
func record(cmd *cobra.Command, root, file string) error {
	var archive bytes.Buffer
	serials, err := recording.Write(&archive, root)
	if err == nil {
		err = os.WriteFile(file, archive.Bytes(), 0o644)
	}
	if err != nil {
		return fmt.Errorf("--record: %w", err)
	}
	cmd.PrintErrf(`Recorded in %s: the devices' ids, names, drivers and nodes, and the names of the kernel's modules.
Serial numbers are replaced by numbered stand-ins (%d here), and equal ones stay equal. It holds no MAC address, UUID or host name.
`, display.Printable(file), serials)
	return nil
}

// acceptRecordings lets --sysfs name a recording, which is unpacked for as long as the command runs.
func acceptRecordings(cmd *cobra.Command) {
	flag, run := cmd.Flags().Lookup("sysfs"), cmd.RunE
	if flag == nil {
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path := flag.Value.String()
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			return run(cmd, args)
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		dir, err := os.MkdirTemp("", "hwrules-sysfs-")
		if err != nil {
			return fmt.Errorf("unpacking %s: %w", path, err)
		}
		defer os.RemoveAll(dir)
		if err := recording.Unpack(file, dir); err != nil {
			return fmt.Errorf("%s: %w; expected a directory, or a file from `hwrules scan --record`", path, err)
		}
		if err := flag.Value.Set(dir); err != nil {
			return err
		}
		return run(cmd, args)
	}
}
