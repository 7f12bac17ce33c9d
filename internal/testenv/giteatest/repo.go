package giteatest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/drover-fleet/drover/internal/testenv"
)

// Repo is a private repository, with a person's clone of it.
type Repo struct {
	URL, SSHURL string
	// Dir is the clone, and Path is the repository in the API.
	Dir, Path string
	server    *Server
}

// Create makes a repository whose branch main has these files. One that starts with #! is executable.
func (s *Server) Create(name string, files map[string]string) *Repo {
	s.t.Helper()
	s.API("POST /user/repos", struct {
		Name    string `json:"name"`
		Private bool   `json:"private"`
	}{name, true}, nil)
	r := &Repo{URL: s.URL + "/" + name + ".git", SSHURL: s.SSHURL + "/" + name + ".git", Dir: s.t.TempDir(), Path: "/repos/" + Owner + "/" + name, server: s}
	r.Git("init", "--quiet", "--initial-branch=main")
	r.Git("remote", "add", "origin", r.URL)
	r.Commit("Begin", files)
	r.Git("push", "--quiet", "origin", "main")
	// Gitea learns in the background that the repository is no longer empty.
	testenv.Eventually(s.t, "Gitea has the first commit", func() bool {
		status, _ := s.send("GET "+r.Path+"/pulls", nil)
		return status/100 == 2
	})
	return r
}

// Command returns git as the Owner runs it in the clone.
func (r *Repo) Command(args ...string) *exec.Cmd {
	cmd := exec.Command("git", append([]string{"-c", "user.name=Owner", "-c", "user.email=team@example.com", "-c", "http.extraHeader=Authorization: Bearer " + r.server.Token}, args...)...)
	cmd.Dir, cmd.Env = r.Dir, []string{"PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1"}
	return cmd
}

// Git runs that command, which must succeed, and returns what it printed.
func (r *Repo) Git(args ...string) string {
	r.server.t.Helper()
	return run(r.server.t, r.Command(args...))
}

// Commit writes files in the clone, and commits them.
func (r *Repo) Commit(message string, files map[string]string) {
	t := r.server.t
	t.Helper()
	for name, content := range files {
		path, mode := filepath.Join(r.Dir, name), os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		testenv.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		testenv.NoError(t, os.WriteFile(path, []byte(content), mode))
	}
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--message", message)
}

// Fetched is Git, once the clone's origin/ branches are as the server has them.
func (r *Repo) Fetched(args ...string) string {
	r.server.t.Helper()
	r.Git("fetch", "--quiet", "--prune", "--no-recurse-submodules", "origin")
	return r.Git(args...)
}

// Pull is a pull request.
type Pull struct {
	Title, Body, State string
	URL                string `json:"html_url"`
	Merged             bool
	Head, Base         struct{ Ref, SHA string }
}

// Pulls returns the first 50, open or not.
func (r *Repo) Pulls() (pulls []Pull) {
	r.server.t.Helper()
	r.server.API("GET "+r.Path+"/pulls?state=all&limit=50", nil, &pulls)
	return pulls
}
