// Package gitname checks the names that a job gives to git: a repository's URL, a ref and a branch.
// It accepts less than git does, so that no name can be read as an option, a command or another place.
package gitname

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

const maxURLBytes, maxRefBytes = 2000, 200

// URL is a repository's address.
type URL struct {
	// Scheme is https, http, ssh or file.
	Scheme string
	// Host is in lower case, and has its port unless that is the scheme's own.
	Host string
	// Path has no slash at either end, and no ".git".
	Path string
}

var (
	// scpForm is git's short form for SSH, as in git@example.com:team/app.git.
	scpForm       = lazy.Regexp(`^([^/:]+):([^:].*|)$`)
	transportForm = lazy.Regexp(`^[\w+.-]*::`)
	hostPattern   = lazy.Regexp(`^(\w[\w.-]*|\[[0-9a-f:.]+\])(:\d+)?$`)
	userPattern   = lazy.Regexp(`^\w[\w.-]*$`)
	// These characters would make git and drover read an address differently.
	unclear     = lazy.Regexp(`[%?#\\[:cntrl:]]`)
	defaultPort = map[string]string{"https": ":443", "http": ":80", "ssh": ":22"}
)

// ParseURL reads a repository's address. Its error never quotes a password.
func ParseURL(text string) (URL, error) {
	u, err := ParsePrefix(text)
	if err == nil && u.Path == "" {
		return URL{}, errors.New("the repository's URL has no path: give it as for 'git clone'")
	}
	return u, err
}

// ParsePrefix reads the start of an address, which may end after its host.
func ParsePrefix(text string) (URL, error) {
	const forms = "use https://HOST/PATH, ssh://USER@HOST/PATH, USER@HOST:PATH or an absolute path"
	switch {
	case len(text) > maxURLBytes:
		return URL{}, fmt.Errorf("the repository's URL is over %d bytes: %s", maxURLBytes, forms)
	case strings.HasPrefix(text, "-"):
		return URL{}, errors.New("the repository's URL begins with a dash, which git would read as an option: " + forms)
	case transportForm().MatchString(text):
		return URL{}, errors.New("the repository's URL names a transport such as ext::, which runs a program: " + forms)
	case unclear().MatchString(text):
		return URL{}, errors.New(`the repository's URL has a %, ?, #, \ or control character: give it without`)
	case strings.HasPrefix(text, "/"):
		text = "file://" + text
	case !strings.Contains(text, "://"):
		text = scpForm().ReplaceAllString(text, "ssh://$1/$2")
	}
	parsed, err := url.Parse(text)
	if err != nil || defaultPort[parsed.Scheme] == "" && parsed.Scheme != "file" || !strings.HasPrefix(text, parsed.Scheme+"://") {
		return URL{}, errors.New("the repository's URL is not one that drover fetches: " + forms)
	}
	u := URL{
		Scheme: parsed.Scheme,
		Host:   strings.TrimSuffix(strings.ToLower(parsed.Host), defaultPort[parsed.Scheme]),
		Path:   strings.TrimSuffix(strings.TrimSuffix(strings.Trim(parsed.Path, "/"), ".git"), "/"),
	}
	_, hasPassword := parsed.User.Password()
	switch {
	case hasPassword || parsed.User != nil && (u.Scheme != "ssh" || !userPattern().MatchString(parsed.User.Username())):
		return URL{}, errors.New("the repository's URL holds a login, which would be stored with the job: give it to the workers, in repos.credentials")
	case u.Scheme == "file" && u.Host != "", u.Scheme != "file" && !hostPattern().MatchString(u.Host):
		return URL{}, errors.New("the repository's URL has no valid host: " + forms)
	case u.Path != "" && slices.ContainsFunc(strings.Split(u.Path, "/"), isUnclearFolder):
		return URL{}, errors.New("the path in the repository's URL has a part that is empty, is . or .., or begins with a dash: give the plain path")
	}
	return u, nil
}

func isUnclearFolder(name string) bool {
	return name == "" || name == "." || name == ".." || name[0] == '-'
}

// String returns one form for all the ways to write the address. It is a name, and not for git.
func (u URL) String() string { return strings.TrimSuffix(u.Scheme+"://"+u.Host+"/"+u.Path, "/") }

// Under reports whether the URL is the prefix itself or lies below it. "team" is no prefix of "team-b".
func (u URL) Under(prefix URL) bool {
	return u.Scheme == prefix.Scheme && u.Host == prefix.Host && (prefix.Path == "" || strings.HasPrefix(u.Path+"/", prefix.Path+"/"))
}

var refPattern = lazy.Regexp(`^[\pL\pN_][\pL\pN_+#=,@-]*([./][\pL\pN_+#=,@-]+)*$`)

// CheckRef refuses what cannot be the name of a branch, a tag or a commit.
func CheckRef(name string) error { return checkName("ref", name, false) }

// CheckBranch refuses a name that no new branch should have.
func CheckBranch(name string) error {
	return checkName("branch", name, name == "HEAD" || strings.HasPrefix(name, "refs/"))
}

func checkName(kind, name string, reserved bool) error {
	if reserved || len(name) > maxRefBytes || !refPattern().MatchString(name) || strings.Contains(name+"/", ".lock/") {
		return fmt.Errorf("%.80q is not a valid %s name: use letters, digits, dashes and underscores, with dots or slashes between them", name, kind)
	}
	return nil
}
