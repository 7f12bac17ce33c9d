// Package giteatest starts a real Gitea for a test, which serves git over HTTP and SSH, on loopback only.
package giteatest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
)

// Owner is the server's one account.
const Owner = "team"

// nobody runs the server if the tests run as root, which Gitea refuses to be.
const nobody = 65534

const settings = `RUN_MODE = prod
RUN_USER = %[4]s
WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]s
ROOT_URL = http://127.0.0.1:%[2]s/
OFFLINE_MODE = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = %[3]s
SSH_SERVER_HOST_KEYS = %[1]s/host_key
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[webhook]
ALLOWED_HOST_LIST = loopback
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// Server belongs to one test.
type Server struct {
	// URL and SSHURL start the addresses of the Owner's repositories.
	URL, SSHURL string
	// Token may do all that the Owner may. So may the key in the file SSHKey, and KnownHosts has the server's.
	Token, SSHKey, KnownHosts string

	t                  testing.TB
	program, dir, addr string
	process            *exec.Cmd
}

// Start returns once the server answers.
func Start(t testing.TB) *Server {
	t.Helper()
	dir, addr, sshAddr := testenv.ShortDir(t), testenv.FreeAddr(t), testenv.FreeAddr(t)
	keys := t.TempDir()
	s := &Server{
		URL: "http://" + addr + "/" + Owner, SSHURL: "ssh://git@" + sshAddr + "/" + Owner,
		SSHKey: filepath.Join(keys, "key"), KnownHosts: filepath.Join(keys, "known hosts"),
		t: t, program: filepath.Join(dir, "gitea"), dir: dir, addr: addr,
	}
	// The program may be where only root can reach it, and git's hooks run it again.
	if program := testenv.Must(filepath.EvalSymlinks(testenv.Need(t, "gitea")))(t); os.Link(program, s.program) != nil {
		run(t, exec.Command("cp", program, s.program))
	}
	name := testenv.Must(user.Current())(t).Username
	if os.Getuid() == 0 {
		name = "nobody"
	}
	testenv.NoError(t, os.WriteFile(filepath.Join(dir, "app.ini"), fmt.Appendf(nil, settings, dir, port(addr), port(sshAddr), name), 0o600))
	for _, key := range []string{s.SSHKey, filepath.Join(dir, "host_key")} {
		run(t, exec.Command(testenv.Need(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key))
	}
	hostKey := testenv.Must(os.ReadFile(filepath.Join(dir, "host_key.pub")))(t)
	testenv.NoError(t, os.WriteFile(s.KnownHosts, fmt.Appendf(nil, "[127.0.0.1]:%s %s", port(sshAddr), hostKey), 0o600))
	if os.Getuid() == 0 {
		for _, file := range []string{"", "app.ini", "host_key"} {
			testenv.NoError(t, os.Chown(filepath.Join(dir, file), nobody, nobody))
		}
	}

	t.Cleanup(s.Stop)
	s.Resume()
	created := run(t, s.command("admin", "user", "create", "--username", Owner, "--email", "team@example.com", "--random-password", "--must-change-password=false", "--access-token"))
	_, token, _ := strings.Cut(created, "Access token was successfully created... ")
	s.Token, _, _ = strings.Cut(token, "\n")
	s.API("POST /user/keys", map[string]string{"title": "test", "key": string(testenv.Must(os.ReadFile(s.SSHKey + ".pub"))(t))}, nil)
	return s
}

func port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var said bytes.Buffer
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &said)
	}
	return strings.TrimSpace(string(out))
}

func (s *Server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.program, append([]string{"--config", filepath.Join(s.dir, "app.ini")}, args...)...)
	cmd.Dir, cmd.Env = s.dir, []string{"HOME=" + s.dir, "TMPDIR=" + s.dir, "PATH=" + filepath.Dir(testenv.Need(s.t, "git")) + ":/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Getuid() == 0 {
		cmd.SysProcAttr.Credential, cmd.Env = &syscall.Credential{Uid: nobody, Gid: nobody}, append(cmd.Env, "USER=nobody")
	}
	return cmd
}

// Stop kills the server, and keeps its data.
func (s *Server) Stop() {
	if s.process != nil {
		_ = syscall.Kill(-s.process.Process.Pid, syscall.SIGKILL)
		_ = s.process.Wait()
		s.process = nil
	}
}

// Resume starts a server that is stopped, at the same addresses.
func (s *Server) Resume() {
	s.t.Helper()
	process := s.command("web")
	testenv.NoError(s.t, process.Start())
	s.process = process
	testenv.Eventually(s.t, "Gitea answers", func() bool {
		status, _ := s.send("GET /version", nil)
		return status == http.StatusOK
	})
}

// Env returns the variables that give a worker the account, for both protocols.
func (s *Server) Env() []string {
	return []string{
		"DROVER_REPOS_CREDENTIALS_WEB_PREFIX=" + s.URL, "DROVER_REPOS_CREDENTIALS_WEB_TOKEN=" + s.Token,
		"DROVER_REPOS_CREDENTIALS_SHELL_PREFIX=" + s.SSHURL, "DROVER_REPOS_CREDENTIALS_SHELL_TOKEN=" + s.Token,
		"DROVER_REPOS_CREDENTIALS_SHELL_SSH_KEY=" + s.SSHKey, "DROVER_REPOS_CREDENTIALS_SHELL_KNOWN_HOSTS=" + s.KnownHosts,
		"DROVER_REPOS_CREDENTIALS_SHELL_API_URL=http://" + s.addr + "/api/v1",
	}
}

// API makes a call such as "GET /user", which must succeed. body and reply may be nil.
func (s *Server) API(call string, body, reply any) {
	s.t.Helper()
	status, answer := s.send(call, body)
	if status/100 != 2 {
		s.t.Fatalf("%s: %d %s", call, status, answer)
	}
	if reply != nil {
		testenv.NoError(s.t, json.Unmarshal(answer, reply))
	}
}

func (s *Server) send(call string, body any) (status int, answer []byte) {
	method, path, _ := strings.Cut(call, " ")
	request := testenv.Must(http.NewRequest(method, "http://"+s.addr+"/api/v1"+path, bytes.NewReader(testenv.Must(json.Marshal(body))(s.t))))(s.t)
	request.Header.Set("Content-Type", "application/json")
	if s.Token != "" {
		request.Header.Set("Authorization", "Bearer "+s.Token)
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, []byte(err.Error())
	}
	defer response.Body.Close()
	answer, _ = io.ReadAll(response.Body)
	return response.StatusCode, answer
}
