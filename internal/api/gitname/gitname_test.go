package gitname

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/testenv"
)

func TestEachWayToWriteAnAddressHasOneName(t *testing.T) {
	for text, want := range map[string]string{
		"https://Example.COM:443/Team/app.git/": "https://example.com/Team/app",
		"http://127.0.0.1:3000/team/app":        "http://127.0.0.1:3000/team/app",
		"git@example.com:team/app.git":          "ssh://example.com/team/app",
		"example.com:/srv/app.git":              "ssh://example.com/srv/app",
		"ssh://git@example.com:22/team/app":     "ssh://example.com/team/app",
		"ssh://git@[::1]:2222/app":              "ssh://[::1]:2222/app",
		"/srv/my app.git":                       "file:///srv/my app",
		"file:///srv/app/.git":                  "file:///srv/app",
	} {
		if got, err := ParseURL(text); err != nil || got.String() != want {
			t.Errorf("%s is %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestAnAddressThatGitCouldReadAnotherWayIsRefused(t *testing.T) {
	for text, said := range map[string]string{
		"-oProxyCommand=x:app": "dash", "ext::sh -c true": "ext::", "ext::sh -c [x]": "ext::", "fd::3": "ext::", "https::example.com/app": "ext::",
		"ssh://-oProxyCommand=x/app": "host", "ssh://-x@example.com/app": "login", "example.com:-app": "dash", "file://example.com/app": "host",
		"https://me:hunter2@example.com/app": "login", "https://hunter2@example.com/app": "login", "ssh://me:hunter2@example.com/app": "login",
		"https://example.com/team/../other/app": "..", "https://example.com/team/%2e%2e/app": "%", "https://example.com/team//app": "empty",
		"https://example.com/team/...git": "..", "https://example.com/app?token=hunter2": "?", "https://example.com\\@other/app": `\`,
		"git://example.com/app": "not one", "HTTPS://example.com/app": "not one", "app": "not one", "../app": "not one", "": "not one",
		"https://example.com": "no path", "https://example.com/a\nb": "control", "https://example.com/" + strings.Repeat("a", 2000): "2000 bytes",
	} {
		if _, err := ParseURL(text); err == nil || !strings.Contains(err.Error(), said) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60q gives %v, want %q", text, err, said)
		}
	}
}

func TestAPrefixEndsAtASlash(t *testing.T) {
	prefix := testenv.Must(ParsePrefix("https://example.com/team/"))(t)
	for text, want := range map[string]bool{
		"https://example.com/team/app": true, "https://example.com/team.git": true, "https://example.com/team-b/app": false,
		"http://example.com/team/app": false, "https://example.com.other.example/team/app": false, "https://example.com:8443/team/app": false,
	} {
		if got := testenv.Must(ParseURL(text))(t).Under(prefix); got != want {
			t.Errorf("%s is under the prefix: %t", text, got)
		}
	}
}

func TestAnAddressThatIsAcceptedHasANameThatReadsTheSame(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		start := rapid.SampledFrom([]string{"https://h", "ssh://u@h", "u@h:", "/", "file://"}).Draw(t, "start")
		text := start + strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"/", "/a", "b", ".", "-", ":", "@", ":22", " "})).Draw(t, "parts"), "")
		if u, err := ParseURL(text); err == nil {
			if again, err := ParseURL(u.String()); err != nil || again != u || strings.Contains("/"+u.Path+"/", "/../") {
				t.Fatalf("%q is %+v, and its name is %+v, %v", text, u, again, err)
			}
		}
	})
}

func TestGitAcceptsEveryBranchThatIsAccepted(t *testing.T) {
	git := testenv.Need(t, "git")
	testenv.Property(t, func(t *rapid.T) {
		name := "a" + strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"b", "é", "/", ".", "-", ".lock", "@", "{", "~", "+"}), 0, 4).Draw(t, "parts"), "")
		if CheckBranch(name) == nil && exec.Command(git, "check-ref-format", "refs/heads/"+name).Run() != nil {
			t.Fatalf("git refuses %q", name)
		}
	})
	for _, name := range []string{"-f", "HEAD", "refs/heads/a", "a b", "+a", "a:b", ""} {
		if CheckBranch(name) == nil {
			t.Errorf("%q is accepted", name)
		}
	}
}
