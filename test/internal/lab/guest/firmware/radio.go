package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// runRadio answers each line on its serial port with its product name and that line.
// The line "reset" makes it leave the bus and return, as a 500-series Z-Wave stick does.
func runRadio(g gadget) error {
	port, portErr := g.get("functions/acm.0/port_num")
	name, nameErr := g.get("strings/0x409/product")
	if err := errors.Join(portErr, nameErr, g.connect()); err != nil {
		return err
	}
	// Each disconnection hangs the port up.
	for ; ; time.Sleep(100 * time.Millisecond) {
		if err := answerLines(g, "/dev/ttyGS"+port, name); err != nil {
			return err
		}
	}
}

func answerLines(g gadget, path, name string) error {
	port, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = port.Close() }()
	if _, err := term.MakeRaw(int(port.Fd())); err != nil {
		return err
	}
	for lines := bufio.NewScanner(port); lines.Scan(); {
		if lines.Text() == "reset" {
			return errors.Join(g.disconnect(), g.connect())
		}
		_, _ = fmt.Fprintln(port, name, lines.Text())
	}
	return nil
}
