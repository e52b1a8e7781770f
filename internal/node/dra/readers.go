package dra

import (
	"encoding/binary"
	"errors"
	"log/slog"

	"golang.org/x/sys/unix"
)

// readerWatch learns from inotify whether any of some files has been opened. It is not safe for concurrent use.
type readerWatch struct {
	// fd is negative once a file has been opened, or an opening may have been missed.
	fd int
}

func newReaderWatch() readerWatch {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		slog.Warn("cannot tell whether the runtime reads CDI specs", "error", err)
	}
	return readerWatch{fd}
}

// add watches a file under any name that it gets later.
func (w *readerWatch) add(path string) {
	// This also empties the queue, in which each file that has gone leaves an event.
	if !w.sureOfNone() {
		return
	}
	if _, err := unix.InotifyAddWatch(w.fd, path, unix.IN_OPEN); err != nil {
		slog.Warn("cannot tell whether the runtime reads CDI specs", "error", err)
		w.stop()
	}
}

// sureOfNone reports whether it is known that no file has been opened.
func (w *readerWatch) sureOfNone() bool {
	for w.fd >= 0 {
		// An event about a watched file carries no name, so each has the same size.
		var buffer [unix.SizeofInotifyEvent]byte
		var event unix.InotifyEvent
		_, err := unix.Read(w.fd, buffer[:])
		if errors.Is(err, unix.EAGAIN) {
			return true
		}
		if err == nil {
			_, err = binary.Decode(buffer[:], binary.NativeEndian, &event)
		}
		if err != nil || event.Mask != unix.IN_IGNORED {
			w.stop()
		}
	}
	return false
}

func (w *readerWatch) stop() {
	if w.fd >= 0 {
		_ = unix.Close(w.fd) // Nothing was written to it.
		w.fd = -1
	}
}
