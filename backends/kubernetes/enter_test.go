package kubernetes

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
)

// The tests' images all have setsid, so this runs on the machine itself.
func TestWithoutSetsidBashGivesTheShellItsOwnGroup(t *testing.T) {
	bin := t.TempDir()
	testenv.NoError(t, os.Symlink(testenv.Need(t, "bash"), filepath.Join(bin, "bash")))
	cmd := exec.Command("/bin/sh")
	// Job control must not find the terminal of whoever runs the tests.
	cmd.Env, cmd.SysProcAttr = []string{"PATH=" + bin}, &syscall.SysProcAttr{Setsid: true}
	input, output := testenv.Must(cmd.StdinPipe())(t), bufio.NewReader(testenv.Must(cmd.StdoutPipe())(t))
	testenv.NoError(t, cmd.Start())
	for _, step := range [][2]string{{(&sandbox{cfg: &Config{}}).greeting(), "+\n"}, {"kill -0 -$$; echo $?; exit\n", "0\n"}} {
		testenv.Must(io.WriteString(input, step[0]))(t)
		if line, _ := output.ReadString('\n'); line != step[1] {
			t.Errorf("it said %q, want %q", line, step[1])
		}
	}
	testenv.NoError(t, cmd.Wait())
}
