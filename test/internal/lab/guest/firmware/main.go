// Command firmware runs inside the guest, and plays the device's side of a gadget that the gadget script has made.
//
//	firmware ups|dfu|radio SLOT
package main

import (
	"log"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	kinds := map[string]func(gadget) error{"ups": runUPS, "dfu": runDFU, "radio": runRadio}
	if len(os.Args) != 3 || kinds[os.Args[1]] == nil {
		log.Fatal("usage: firmware ups|dfu|radio SLOT")
	}
	log.Fatalf("%s: %v", os.Args[1:], kinds[os.Args[1]](gadget{slot: os.Args[2]}))
}

// gadget is a directory of configfs.
type gadget struct{ slot string }

func (g gadget) path(attribute string) string {
	return filepath.Join("/sys/kernel/config/usb_gadget", g.slot, attribute)
}

func (g gadget) get(attribute string) (string, error) {
	value, err := os.ReadFile(g.path(attribute))
	return strings.TrimSpace(string(value)), err
}

func (g gadget) set(attribute, value string) error {
	return os.WriteFile(g.path(attribute), []byte(value+"\n"), 0o644)
}

func (g gadget) connect() error    { return g.set("UDC", "dummy_udc."+g.slot) }
func (g gadget) disconnect() error { return g.set("UDC", "") }
