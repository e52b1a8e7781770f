// Package probe answers the kubelet's HTTP probes.
// It stands in for net/http, which would add half again to the source's resident memory on every node.
package probe

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

const (
	maxRequest     = 8 << 10
	maxConnections = 32
	timeout        = 2 * time.Second
)

// Check gives a verdict, and lines for the response's body.
type Check func() (ok bool, details []string)

// Serve answers one request on each connection, by the check for its path, until the listener is closed.
func Serve(listener net.Listener, checks map[string]Check) {
	slots := make(chan struct{}, maxConnections)
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Such as too many open files, which passes.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		slots <- struct{}{}
		go func() {
			// A client that hangs up or stalls needs no answer.
			_ = conn.SetDeadline(time.Now().Add(timeout))
			_, _ = io.WriteString(conn, respond(conn, checks))
			_ = conn.Close()
			<-slots
		}()
	}
}

func respond(request io.Reader, checks map[string]Check) string {
	lines := bufio.NewScanner(io.LimitReader(request, maxRequest))
	lines.Scan()
	words := strings.Fields(lines.Text())
	// Closing with the headers unread would reset the connection.
	for lines.Scan() && lines.Text() != "" {
	}
	status, body := answer(words, checks)
	head := fmt.Sprintf("HTTP/1.1 %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n", status, len(body))
	if len(words) > 0 && words[0] == "HEAD" {
		return head
	}
	return head + body
}

func answer(requestLine []string, checks map[string]Check) (status, body string) {
	if len(requestLine) != 3 || requestLine[0] != "GET" && requestLine[0] != "HEAD" {
		return "400 Bad Request", "expected GET or HEAD\n"
	}
	path, _, _ := strings.Cut(requestLine[1], "?")
	check, known := checks[path]
	if !known {
		return "404 Not Found", "not found\n"
	}
	ok, details := check()
	for _, line := range details {
		body += line + "\n"
	}
	if !ok {
		return "503 Service Unavailable", "failing\n" + body
	}
	return "200 OK", "ok\n" + body
}
