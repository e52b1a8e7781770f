package revision

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
)

// New returns the revision of a Content, with its hashes.
func New(content Content) *Revision {
	rev := &Revision{Content: content, ID: hash(content)}
	// Only the containers of a host state say in which boot they have run, which a reboot must know.
	if !reflect.ValueOf(content.HostActions).IsZero() || content.Reboot {
		// An edit of a live setting thus keeps the host state, and so takes no slot and runs no installer.
		lasting := content.HostActions
		lasting.Settings = disruptive(lasting.Settings)
		rev.HostState = hash(Content{HostActions: lasting})
	}
	rev.BuildKey, rev.SlotKey = content.Driver.buildKey(), rev.slotKey()
	return rev
}

// Parse reads a Content back from its JSON, and checks that it still is the revision it claims to be.
func Parse(text, id string) (*Revision, error) {
	var content Content
	if err := json.Unmarshal([]byte(text), &content); err != nil {
		return nil, fmt.Errorf("reading revision %s: %w", id, err)
	}
	rev := New(content)
	if rev.ID != id {
		return nil, fmt.Errorf("the content stored for revision %s hashes to %s", id, rev.ID)
	}
	return rev, nil
}

// HasDaemon reports whether stopping the revision's pod changes the host.
func (c *Content) HasDaemon() bool {
	return (c.Driver != nil && c.Driver.Daemon != nil) || (c.Workload != nil && c.Disruptive)
}

func (r *Revision) slotKey() string {
	switch {
	case r.Disruptive:
		// Another rule's coming and going, or a canary's copy of an edited Device, is no reason to reboot a node.
		own := r.Content
		own.StartsAfter, own.Devices, own.ImagePullSecrets, own.ImagePullPolicy = nil, nil, nil, ""
		return hash(own)
	case r.Effects().RunsForeignCode:
		return r.HostState
	}
	return ""
}

// buildKey names the result of a driver's build on hosts, by its recipe, kernel and architecture. It is "" without a build.
// Editing a module's parameters keeps the key, and so needs no build.
func (d *Driver) buildKey() string {
	if d == nil || d.Build == nil {
		return ""
	}
	return hash(Content{HostActions: HostActions{Driver: &Driver{Kernel: d.Kernel, Build: d.Build}}})
}

// hash is frozen: any change to it would restart the rules on every node. It covers JSON with sorted keys and without
// nulls and empty objects, which Kubernetes' types gain and lose from one version to the next.
func hash(content Content) string {
	decoder := json.NewDecoder(bytes.NewReader(mustMarshal(content)))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		panic(err)
	}
	sum := sha256.Sum256(mustMarshal(prune(tree)))
	return hex.EncodeToString(sum[:5])
}

func prune(tree any) any {
	switch node := tree.(type) {
	case []any:
		for i, element := range node {
			node[i] = prune(element)
		}
	case map[string]any:
		for key, value := range node {
			node[key] = prune(value)
			if node[key] == nil {
				delete(node, key)
			}
		}
		if len(node) == 0 {
			return nil
		}
	}
	return tree
}

// mustMarshal is for plain data, which always encodes.
func mustMarshal(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
