package uevent

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

const plug = "add@/devices/usb1/1-1\x00ACTION=add\x00DEVPATH=/devices/usb1/1-1\x00SUBSYSTEM=usb\x00NAME=a\x00SUBSYSTEM=net\x00"

func TestParse(t *testing.T) {
	if got, err := Parse([]byte(plug)); err != nil || got != (Event{"add", "/devices/usb1/1-1", "usb", ""}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := Parse([]byte("change@/devices/a/drm/card0\x00SUBSYSTEM=drm\x00WEDGED=rebind,bus-reset\x00")); err != nil || got.Wedged != "rebind,bus-reset" {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, bad := range []string{"", "libudev\x00\xfe\xed", "@/devices", "add@", "add\x00a@/b"} {
		if got, err := Parse([]byte(bad)); err == nil {
			t.Errorf("%q gave %+v", bad, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(plug))
	f.Add([]byte("remove@/devices/platform/soc@0\x00SUBSYSTEM="))
	f.Fuzz(func(t *testing.T, datagram []byte) {
		event, err := Parse(datagram)
		if err != nil {
			return
		}
		canonical := event.Action + "@" + event.Path + "\x00SUBSYSTEM=" + event.Subsystem + "\x00WEDGED=" + event.Wedged + "\x00"
		if again, err := Parse([]byte(canonical)); err != nil || again != event || strings.Count(canonical, "\x00") != 3 {
			t.Errorf("%+v came back as %+v, %v", event, again, err)
		}
	})
}

// datagrams reads "" as an overflow of the socket's buffer.
type datagrams []string

func (d *datagrams) Read(p []byte) (int, error) {
	if len(*d) == 0 {
		return 0, io.EOF
	}
	next := (*d)[0]
	if *d = (*d)[1:]; next == "" {
		return 0, &os.PathError{Op: "read", Err: syscall.ENOBUFS}
	}
	return copy(p, next), nil
}

func TestRelayHeedsDevicesAndOverflows(t *testing.T) {
	calls := 0
	err := relay(&datagrams{plug, "add@/devices/virtual/net/veth0\x00SUBSYSTEM=net\x00", "junk", "", plug}, []string{"usb"}, func(Event) { calls++ })
	if !errors.Is(err, io.EOF) || calls != 3 {
		t.Errorf("%d calls, %v; want 3 and EOF", calls, err)
	}
}

func TestListenStartsWithACallAndEndsWithItsContext(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("uevents are Linux's")
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := Listen(ctx, nil, func(Event) { cancel() }); err != nil {
		t.Error(err)
	}
}
