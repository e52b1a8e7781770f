// Command agent runs inside the guest. It runs commands for the tests, forwards the
// kubernetes Service to the API server, and connects the API server to pods.
package main

import (
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"time"
)

func main() {
	// The kernel hands init the unknown words of its command line as environment.
	apiServer, inGuest := os.LookupEnv("apiserver")
	if !inGuest {
		log.Fatal("the agent runs only in the node lab's guest")
	}
	if err := os.Setenv("PATH", "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"); err != nil {
		log.Fatal(err)
	}
	if apiServer != "" {
		go func() { log.Fatal(forward("10.96.0.1:443", apiServer)) }()
	}
	log.Fatal(http.ListenAndServe("10.0.2.15:7000", http.HandlerFunc(serve)))
}

func serve(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		connect(w, r)
	} else {
		run(w, r)
	}
}

// connect joins the caller to a pod's port.
func connect(w http.ResponseWriter, r *http.Request) {
	pod, err := net.DialTimeout("tcp", r.URL.Host, 5*time.Second)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = pod.Close()
		return
	}
	_, _ = io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n")
	go pipe(pod, caller)
	pipe(caller, pod)
}

// run takes a command from the query and its input from the body.
func run(w http.ResponseWriter, r *http.Request) {
	argv := r.URL.Query()["argv"]
	if len(argv) == 0 {
		http.Error(w, "no command", http.StatusBadRequest)
		return
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(r.Context(), argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stderr = r.Body, &stderr
	cmd.WaitDelay = 5 * time.Second
	out, err := cmd.Output()
	if err != nil {
		http.Error(w, err.Error()+"\n"+string(out)+stderr.String(), http.StatusUnprocessableEntity)
		return
	}
	_, _ = w.Write(out)
}

func forward(from, to string) error {
	listener, err := net.Listen("tcp", from)
	if err != nil {
		return err
	}
	for {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			server, err := net.Dial("tcp", to)
			if err != nil {
				_ = client.Close()
				return
			}
			go pipe(server, client)
			pipe(client, server)
		}()
	}
}

func pipe(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}
