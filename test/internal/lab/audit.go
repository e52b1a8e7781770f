package lab

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"strings"
	"time"
)

const auditLog = "audit.log"

// Write is a request that asked the API server to change something, granted or not.
type Write struct {
	Time                                   time.Time
	User, Verb                             string
	Resource, Subresource, Namespace, Name string
	Code                                   int // the HTTP status
	DryRun                                 bool
}

func (w Write) String() string {
	return fmt.Sprintf("%s %s: %d", w.Verb, path.Join(w.Resource, w.Namespace, w.Name, w.Subresource), w.Code)
}

type auditEvent struct {
	RequestReceivedTimestamp time.Time
	Verb, RequestURI         string
	User                     struct{ Username string }
	ObjectRef                struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus           struct{ Code int }
}

// Writes returns a user's writes since a time, from the audit log.
func (c *Cluster) Writes(user string, since time.Time) ([]Write, error) {
	log, err := os.ReadFile(c.Path(auditLog))
	if err != nil {
		return nil, err
	}
	var writes []Write
	for line := range bytes.Lines(log) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // still being written
		}
		var e auditEvent
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("%s: %w", auditLog, err)
		}
		if e.User.Username != user || e.RequestReceivedTimestamp.Before(since) {
			continue
		}
		writes = append(writes, Write{
			Time: e.RequestReceivedTimestamp, User: user, Verb: e.Verb, Code: e.ResponseStatus.Code, DryRun: strings.Contains(e.RequestURI, "dryRun="),
			Resource: e.ObjectRef.Resource, Subresource: e.ObjectRef.Subresource,
			Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name,
		})
	}
	return writes, nil
}
