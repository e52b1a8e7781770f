package uevent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
)

// Listen calls onChange for each event of the given subsystems, until ctx ends. It needs no privilege.
// It also calls it with an empty Event once it is listening and whenever events were lost, since anything may have changed then.
func Listen(ctx context.Context, subsystems []string, onChange func(Event)) error {
	socket, err := open()
	if err != nil {
		return fmt.Errorf("opening the uevent socket: %w", err)
	}
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	onChange(Event{})
	err = relay(socket, subsystems, onChange)
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("reading uevents: %w", err)
}

func relay(socket io.Reader, subsystems []string, onChange func(Event)) error {
	// The kernel's pairs take at most 2 KiB, and the header is a path.
	buffer := make([]byte, 8<<10)
	for {
		n, err := socket.Read(buffer)
		switch {
		case errors.Is(err, syscall.ENOBUFS):
			onChange(Event{})
		case err != nil:
			return err
		default:
			if event, err := Parse(buffer[:n]); err == nil && slices.Contains(subsystems, event.Subsystem) {
				onChange(event)
			}
		}
	}
}
