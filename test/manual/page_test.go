// Package manual_test follows the manual's pages as a reader would, and compares each command's output with the page.
package manual_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/test/internal/lab"
)

var update = flag.Bool("update", false, "write the commands' output into the pages")

const (
	patience = 10 * time.Minute
	// steady is how long an output must stay the same before -update takes it.
	steady = 12 * time.Second
)

var (
	// part matches a heading, a file whose first line names it, or a block of commands with their output.
	part    = regexp.MustCompile("(?ms)^## ([^\n]+)$|^```yaml\n# (\\S+\\.yaml)\n(.*?)^```$|^```console\n(.*?)^```$")
	command = regexp.MustCompile(`(?m)^\$ (.*)\n((?:[^$\n].*\n|\n)*)`)
	// observes matches the commands that a reader would repeat until the cluster has caught up.
	observes = regexp.MustCompile(`^(kubectl (get|describe) |hwrules (devices|status($| \|| +#)|explain .*--cluster))`)
	// showsProgress matches the commands whose standard error differs from run to run.
	showsProgress = regexp.MustCompile(`^(hwrules status --wait|make )`)
	// replica matches the random end of the name of a Deployment's pod.
	replica = regexp.MustCompile(`(default/\w+)-\w+-\w{5} *`)
	// noReport matches what explain says of a simulated node, which unlike a reader's has no NFD.
	noReport = regexp.MustCompile(`  devices: NFD has published no report .*\n`)
	padding  = regexp.MustCompile(` +`)
	moment   = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ][\d:]+( ?(Z|UTC))?`)
)

func TestMain(m *testing.M) { lab.Main(m) }

// reader has a folder to work in, and the manual's programs on the PATH.
type reader struct {
	t   *testing.T
	dir string
	env []string
}

func newReader(t *testing.T, kubeconfig string) *reader {
	hwrules, err := lab.Binary("hwrules")
	lab.Check(t, err)
	home := t.TempDir()
	r := &reader{t: t, dir: filepath.Join(home, "work"), env: []string{
		"PATH=" + filepath.Dir(hwrules) + ":" + filepath.Dir(lab.Tool("kubectl")) + ":" + os.Getenv("PATH"), "KUBECONFIG=" + kubeconfig, "HOME=" + home,
	}}
	lab.Check(t, os.Mkdir(r.dir, 0o755))
	return r
}

// follow goes through a page. atHeading holds what a reader does by hand at the start of a section, such as unplugging a device.
func (r *reader) follow(page string, atHeading map[string]func()) {
	path := lab.Root("docs", page)
	text, err := os.ReadFile(path)
	lab.Check(r.t, err)
	commands := 0
	updated := part.ReplaceAllStringFunc(string(text), func(found string) string {
		switch m := part.FindStringSubmatch(found); {
		case atHeading[m[1]] != nil:
			atHeading[m[1]]()
			delete(atHeading, m[1])
		case m[2] != "":
			lab.Check(r.t, os.WriteFile(filepath.Join(r.dir, m[2]), []byte("# "+m[2]+"\n"+m[3]), 0o644))
		case m[4] != "":
			block := "```console\n"
			for _, c := range command.FindAllStringSubmatch(m[4], -1) {
				block += "$ " + c[1] + "\n" + r.check(c[1], c[2])
				commands++
			}
			return block + "```"
		}
		return found
	})
	if commands == 0 || len(atHeading) > 0 {
		r.t.Fatalf("%s has %d commands, and lacks %d of the test's headings", page, commands, len(atHeading))
	}
	if *update {
		lab.Check(r.t, os.WriteFile(path, []byte(updated), 0o644))
	}
}

// check runs a command, and returns its output.
func (r *reader) check(line, want string) (got string) {
	since := time.Now()
	try := func() error {
		output, err := r.run(line)
		if output != got {
			got, since = output, time.Now()
		}
		switch diff := cmp.Diff(withoutChance(want), withoutChance(got)); {
		case err != nil:
			return fmt.Errorf("$ %s\n%s%w", line, got, err)
		case *update && observes.MatchString(line) && time.Since(since) < steady:
			return errors.New("the output is still changing")
		case !*update && diff != "":
			return fmt.Errorf("$ %s\n(-the page +now; run with -update if that is right):\n%s", line, diff)
		}
		return nil
	}
	if observes.MatchString(line) {
		lab.Eventually(r.t, patience, try)
	} else {
		lab.Check(r.t, try())
	}
	return got
}

// withoutChance takes out what differs from run to run. The length of a pod's name also moves the columns after it.
func withoutChance(output string) string {
	if replica.MatchString(output) {
		output = padding.ReplaceAllString(replica.ReplaceAllString(output, "$1 "), " ")
	}
	return moment.ReplaceAllString(output, "TIME")
}

// run wants the exit status 0, or 1 if the line's comment says so.
func (r *reader) run(line string) (string, error) {
	cmd := exec.Command("timeout", fmt.Sprint(patience.Seconds()), "sh", "-c", line)
	cmd.Dir, cmd.Env = r.dir, r.env
	var output, progress strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	if showsProgress.MatchString(line) {
		cmd.Stderr = &progress
	}
	err := cmd.Run()
	want := 0
	if strings.HasSuffix(line, "# exits 1") {
		want = 1
	}
	if got := cmd.ProcessState.ExitCode(); got != want {
		return output.String(), errors.Join(fmt.Errorf("%sthe exit status is %d, want %d", progress.String(), got, want), err)
	}
	return noReport.ReplaceAllString(output.String(), ""), nil
}
