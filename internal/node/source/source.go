// Package source keeps NFD's feature file in step with a node's hardware.
package source

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/health"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
	"github.com/hwrules/hwrules/internal/node/source/featurefile"
	"github.com/hwrules/hwrules/pkg/label"
)

// retryDelay is how soon a failed scan or write is tried again.
const retryDelay = 2 * time.Second

// Config holds the flags and environment of hwrules-source.
type Config struct {
	Sysfs       string
	FeaturesDir string
	NodeName    string
	// DevicePaths are files or directories, which need not exist.
	DevicePaths []string
	// DeviceText is YAML from the environment.
	DeviceText string
	NFDConfig  string
	Grace      time.Duration
	Interval   time.Duration
	// CheckInterval is the time between two checks of a device's health.
	CheckInterval time.Duration
}

// Source scans, matches and writes. While Run is running, other goroutines may call only Rescan, Live and Ready.
type Source struct {
	cfg     Config
	log     *slog.Logger
	file    featurefile.File
	catalog *catalog
	grace   *gracePeriod
	scanner sysfs.Scanner
	// buses holds the last good scan of each bus, and nodes that of the device nodes that Devices name.
	buses     map[sysfs.Bus][]sysfs.Device
	nodes     []sysfs.Device
	published map[string]string
	// scannedWith is the value of label.ScannedWith, which has no grace period of its own.
	scannedWith string
	reporter    reporter
	monitor     *health.Monitor
	touchAt     time.Time
	wake        chan struct{}
	status      atomic.Pointer[status]
}

// New takes over the labels that an earlier run left in the file.
func New(cfg Config, log *slog.Logger) *Source {
	s := &Source{
		cfg: cfg, log: log, file: featurefile.File{Dir: cfg.FeaturesDir}, catalog: newCatalog(cfg, log),
		scanner: sysfs.Scanner{Root: cfg.Sysfs}, buses: map[sysfs.Bus][]sysfs.Device{}, wake: make(chan struct{}, 1),
		reporter: reporter{dir: filepath.Join(cfg.FeaturesDir, protocol.ReportsInFeatureDir), node: cfg.NodeName, bootID: reportdir.BootID()},
	}
	s.monitor = health.NewMonitor(health.Config{
		Sysfs: cfg.Sysfs, ReportsDir: s.reporter.dir, BootID: s.reporter.bootID, Interval: cmp.Or(cfg.CheckInterval, health.DefaultInterval), Changed: s.Rescan, Log: log,
	})
	s.published = s.file.Read().Labels
	s.scannedWith = s.published[label.ScannedWith]
	maps.DeleteFunc(s.published, func(key, value string) bool {
		// The labels of rules' reports, of faults and of builds are made anew from those.
		isAnew := strings.HasPrefix(key, label.LostPrefix) || strings.HasPrefix(key, label.FaultyPrefix) || strings.HasPrefix(key, label.SuspectPrefix) ||
			strings.HasPrefix(key, label.BuiltPrefix)
		isOwn := key == label.Scanned || strings.HasPrefix(key, label.USBPrefix)
		return isAnew || key == label.Attention || key == label.ScannedWith || (!isOwn && match.CheckLabel(key, value) != nil)
	})
	s.grace = newGracePeriod(cfg.Grace, s.published)
	s.status.Store(&status{at: time.Now(), failures: []string{"the first scan has not finished"}})
	return s
}

// step brings the file up to date, and returns when the next step is due.
func (s *Source) step(now time.Time) (time.Time, error) {
	if err := s.catalog.reload(); err != nil {
		return now, err
	}
	st := &status{at: now, inputErrors: s.catalog.errors()}
	machine := s.scan()
	if err := machine.Err(); err != nil {
		st.failures = append(st.failures, err.Error())
	}
	found := s.catalog.labels(machine, s.cfg.NodeName)
	// Scanned tells the controller that every bus was read, so a missing label means a missing device.
	scanned := len(s.buses) == len(sysfs.Buses)
	if scanned {
		found[label.Scanned] = "true"
	}
	if sysfs.NeedsSignedModules(s.cfg.Sysfs) {
		found[label.SignedModules] = "true"
	}
	matches := s.catalog.set.Names(machine, s.cfg.NodeName)
	subjects := health.Subjects(machine.Devices, s.catalog.checked.Names(machine, s.cfg.NodeName), s.catalog.specs)
	findings := s.monitor.Follow(subjects)
	maps.Copy(found, findings.CensusLabels(subjects, s.catalog.specs))
	devices := presentDevices(&s.scanner, machine.Devices, matches, findings)
	// A device's fingerprint stays for as long as its Device's label does.
	maps.Copy(found, fingerprintLabels(devices))
	graced, due := s.grace.next(found, !scanned || s.catalog.incomplete(), now)
	report, reportDue := s.reporter.next(devices, now)
	wanted := reportLabels(report)
	maps.Copy(wanted, findings.TroubleLabels(subjects))
	for _, key := range reportdir.Builds(s.reporter.dir) {
		wanted[label.BuiltPrefix+key] = "true"
	}
	maps.Copy(wanted, graced)
	// A label in its grace period may be one that only an earlier Device gave.
	if due.IsZero() {
		s.scannedWith = s.catalog.digests()
	}
	if s.scannedWith != "" {
		wanted[label.ScannedWith] = s.scannedWith
	}
	labels := featurefile.Fit(wanted, s.published)
	if over := len(wanted) - len(labels); over > 0 {
		st.inputErrors = append(st.inputErrors, fmt.Sprintf("%d labels are left out: NFD reads at most %d bytes", over, featurefile.MaxSize))
	}
	if err := s.publish(featurefile.Content{Labels: labels, Features: report.Features()}, now); err != nil {
		st.failures = append(st.failures, "writing the feature file: "+err.Error())
	}
	if len(st.failures) > 0 {
		due = earlier(due, now.Add(retryDelay))
	}
	s.setStatus(st)
	return earlier(earlier(due, reportDue), earlier(s.touchAt, now.Add(s.cfg.Interval))), nil
}

// scan reads sysfs. For a bus that cannot be listed, it returns the devices of that bus's last good scan.
func (s *Source) scan() sysfs.Result {
	machine := s.scanner.Scan(sysfs.Scope{Buses: sysfs.Buses, DevPaths: s.catalog.set.DevPaths()})
	fresh := map[sysfs.Bus][]sysfs.Device{}
	for _, d := range machine.Devices {
		fresh[d.Bus] = append(fresh[d.Bus], d)
	}
	machine.Devices = nil
	for _, bus := range sysfs.Buses {
		if machine.Errors[bus] == nil {
			s.buses[bus] = fresh[bus]
		}
		machine.Devices = append(machine.Devices, s.buses[bus]...)
	}
	// Scanning device nodes reports no error, so keep the previous ones only if every bus failed.
	if len(machine.Errors) < len(sysfs.Buses) {
		s.nodes = fresh[sysfs.Dev]
	}
	machine.Devices = append(machine.Devices, s.nodes...)
	return machine
}

func (s *Source) publish(content featurefile.Content, now time.Time) error {
	wrote, err := s.file.Sync(content, now)
	if labels := content.Labels; wrote {
		s.log.Info("wrote the feature file", "set", missingFrom(s.published, labels), "unset", missingFrom(labels, s.published), "seconds", time.Since(now).Seconds())
		// The delay counts from the rename, which on a slow disk is well after the step began.
		s.published, s.touchAt = labels, time.Now().Add(featurefile.TouchDelay)
	}
	if !s.touchAt.IsZero() && !now.Before(s.touchAt) {
		s.touchAt = time.Time{}
		if err == nil {
			err = s.file.Touch(now)
		}
	}
	return err
}

func missingFrom(base, labels map[string]string) map[string]string {
	missing := maps.Clone(labels)
	maps.DeleteFunc(missing, func(key, value string) bool {
		have, ok := base[key]
		return ok && have == value
	})
	return missing
}
