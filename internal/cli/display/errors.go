package display

import (
	"errors"
	"fmt"
)

// ErrReported makes a command exit 1 after it has printed its own diagnostics.
var ErrReported = errors.New("the input has errors")

// UsageError makes a command exit 2.
type UsageError struct{ error }

func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }
