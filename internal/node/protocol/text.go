package protocol

import (
	"net/url"
	"strings"
)

// Text is a string that a device or the kernel has supplied, or that quotes one. It travels cut and percent-encoded,
// because a newline in a feature file would set any label.
type Text string

// maxText has room for a message, and for the 126 characters of a USB string.
const maxText = 400

var keepReadable = strings.NewReplacer("+", "%20", "%2F", "/", "%3A", ":")

// Encoded leaves only letters, digits and -_.~/: as they are, so neither a shell nor a list finds anything special in it.
func (t Text) Encoded() string {
	return keepReadable.Replace(url.QueryEscape(string(t[:min(len(t), maxText)])))
}

// MarshalText is for JSON.
func (t Text) MarshalText() ([]byte, error) { return []byte(t.Encoded()), nil }

// UnmarshalText is for JSON.
func (t *Text) UnmarshalText(encoded []byte) error {
	text, err := url.PathUnescape(string(encoded))
	*t = Text(text)
	return err
}
