// Command hwrules-source turns a node's devices into labels, through a file that Node Feature Discovery reads.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/hwrules/hwrules/internal/node/health"
	"github.com/hwrules/hwrules/internal/node/source"
	"github.com/hwrules/hwrules/internal/node/source/featurefile"
	"github.com/hwrules/hwrules/internal/version"
)

func main() {
	cfg := source.Config{NodeName: os.Getenv("NODE_NAME"), DeviceText: os.Getenv("HWRULES_DEVICES")}
	flag.StringVar(&cfg.Sysfs, "sysfs", "/sys", "`directory` where sysfs is mounted")
	flag.StringVar(&cfg.FeaturesDir, "features-dir", featurefile.DefaultDir, "NFD's features.d `directory`")
	flag.Func("devices", "file or directory of Devices, which may be absent; repeat for more `path`s", func(path string) error {
		cfg.DevicePaths = append(cfg.DevicePaths, path)
		return nil
	})
	flag.StringVar(&cfg.NFDConfig, "nfd-config", "", "nfd-worker's config `file`, whose legacy matchOn rules to honour; it may be absent")
	flag.DurationVar(&cfg.Grace, "grace", 5*time.Second, "how long a vanished device keeps its labels")
	flag.DurationVar(&cfg.Interval, "interval", time.Minute, "time between scans when no event arrives")
	flag.DurationVar(&cfg.CheckInterval, "check-interval", health.DefaultInterval, "time between two checks of a device's health")
	healthAddr := flag.String("health-addr", ":8089", "`address` for /healthz and /readyz; empty for none")
	showVersion := flag.Bool("version", false, "print the version")
	flag.Parse()
	switch {
	case *showVersion:
		fmt.Println("hwrules-source", version.String())
		return
	case flag.NArg() > 0:
		usage("unexpected argument " + flag.Arg(0))
	case cfg.Interval <= 0:
		usage("--interval must be above zero")
	case cfg.CheckInterval <= 0:
		usage("--check-interval must be above zero")
	case cfg.Grace < 0:
		usage("--grace must not be negative")
	}
	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	if err := run(cfg, *healthAddr, log); err != nil {
		log.Error("stopping", "error", err)
		os.Exit(1)
	}
}

func usage(problem string) {
	fmt.Fprintf(os.Stderr, "hwrules-source: %s; see --help\n", problem)
	os.Exit(2)
}

func run(cfg source.Config, healthAddr string, log *slog.Logger) error {
	// One loop does all the work, so more processors would only cost memory for the runtime's caches and threads.
	runtime.GOMAXPROCS(1)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)

	log.Info("starting", "version", version.String(), "node", cfg.NodeName)
	src := source.New(cfg, log)
	go func() {
		for range hangups {
			src.Rescan()
		}
	}()
	if healthAddr != "" {
		listener, err := net.Listen("tcp", healthAddr)
		if err != nil {
			return fmt.Errorf("--health-addr: %w", err)
		}
		server := src.HealthServer()
		defer func() { _ = server.Close() }()
		go func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				log.Error("no longer answering probes", "error", err)
			}
		}()
	}
	return src.Run(ctx)
}
