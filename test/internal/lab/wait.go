package lab

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

const pollInterval = 100 * time.Millisecond

// Poll calls check until it returns nil, and otherwise returns its last error.
func Poll(ctx context.Context, timeout time.Duration, check func() error) error {
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		// Slow waits poll less often, to leave the CPU to what they wait for.
		pause := min(max(time.Since(start)/20, pollInterval), time.Second)
		select {
		case <-ctx.Done():
			return fmt.Errorf("after %s: %w", time.Since(start).Round(pollInterval), err)
		case <-time.After(pause):
		}
	}
}

// Eventually fails the test unless check returns nil within the timeout.
func Eventually(t testing.TB, timeout time.Duration, check func() error) {
	t.Helper()
	if err := Poll(context.Background(), timeout, check); err != nil {
		t.Fatal(err)
	}
}

// Consistently fails the test if check returns an error during the period.
func Consistently(t testing.TB, period time.Duration, check func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(pollInterval) {
		if err := check(); err != nil {
			t.Fatalf("after %s: %v", time.Since(start).Round(pollInterval), err)
		}
		if time.Since(start) >= period {
			return
		}
	}
}

// HTTPReady returns a check that passes when url answers 200.
func HTTPReady(url string) func() error {
	return httpReady(&http.Client{Timeout: 5 * time.Second}, url)
}

func httpReady(client *http.Client, url string) func() error {
	return func() error {
		response, err := client.Get(url)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusOK {
			body, _ := io.ReadAll(response.Body)
			return fmt.Errorf("%s: %s: %s", url, response.Status, body)
		}
		return nil
	}
}

var portsTaken atomic.Int32

// FreePort returns a port that no other call returns. It lies below the
// ephemeral range, so it is still free when its server restarts.
func FreePort() int {
	return 20000 + int(portsTaken.Add(1))
}

// Loopback returns the address of a port on 127.0.0.1.
func Loopback(port int) string {
	return net.JoinHostPort("127.0.0.1", fmt.Sprint(port))
}
