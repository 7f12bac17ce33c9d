package classify

import (
	"path"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// Home stands for ~ and $HOME, whose value is known only in the sandbox.
const Home = "/home/~"

var (
	systemFolders = strings.Fields(`/ /bin /boot /dev /etc /home /lib /lib32 /lib64 /opt /proc /root /run /sbin /srv /sys /usr /var
		/applications /library /private /system /users`)

	homePrefix = lazy.Regexp(`(?i)^(/root|/(home|users)/[^/]+)(/|$)`)
	everything = lazy.Regexp(`(/\.?\*+)+$`)
	rawDisk    = lazy.Regexp(`^/dev/((sd|hd|vd|xvd)[a-z*?]|nvme|mmcblk|r?disk|md\d|dm-|mapper/|root$)`)
	// guardedInHome are keys, credentials, start-up files and drover's own settings.
	guardedInHome = lazy.Regexp(`^(\.(ssh|aws|gnupg|kube|docker|drover|netrc|pgpass|npmrc|pypirc|git-credentials|config/gh|` +
		`bashrc|bash_profile|bash_login|profile|zshrc|zshenv|zprofile|zlogin))(/|$)`)
	guardedElsewhere = lazy.Regexp(`^(/private)?/(etc|boot)(/|$)|/\.ssh(/|$)`)
)

// resolve makes a path absolute. It starts with unknown if it may be anywhere.
func (w *walker) resolve(name string) string {
	if name == "" || !isKnown(name[:min(len(name), len(unknown))]) {
		return unknown
	}
	if !path.IsAbs(name) {
		name = w.dir + "/" + name
	}
	// A ".." after an unknown part may lead anywhere.
	if at := strings.Index(name, unknown); at >= 0 && strings.Contains(name[at:], "/..") || len(name) > maxValue {
		return unknown
	}
	return path.Clean(name)
}

func (w *walker) inWorkspace(file string) bool {
	return w.workspace != "" && strings.HasPrefix(file, w.workspace+"/")
}

func isHome(file string) bool { return homePrefix().FindString(file) == file && file != "" }

// isVital reports whether a path or pattern covers the root, a home or a top
// system folder, or all that is in one.
func isVital(file string) bool {
	if !path.IsAbs(file) || !isKnown(file) {
		return false
	}
	file = strings.ToLower(path.Clean("/" + everything().ReplaceAllString(file, "")))
	return isHome(file) || slices.ContainsFunc(systemFolders, func(folder string) bool {
		matches, _ := path.Match(file, folder)
		return matches
	})
}

func isTemporary(file string) bool {
	return strings.HasPrefix(file, "/tmp/") || strings.HasPrefix(file, "/var/tmp/")
}

// isScratch reports whether a path or pattern stays in one named entry of /tmp, and does not include
// the workspace.
func (w *walker) isScratch(file string) bool {
	named := file
	if at := strings.IndexAny(file, "*?[("); at >= 0 {
		named = path.Dir(file[:at])
	}
	// On macOS, /tmp is a link into /private, and letter case does not count.
	workspace := strings.ToLower(strings.TrimPrefix(w.workspace, "/private"))
	return isKnown(file) && strings.HasPrefix(named, "/tmp/") && !inGuardedPlace(file) &&
		!strings.HasPrefix(workspace+"/", strings.ToLower(named)+"/")
}

// isOwnFile reports whether a name is in the workspace or in /tmp, and so is no device.
func (w *walker) isOwnFile(name string) bool {
	file := w.resolve(name)
	return path.Dir(file) != "/dev" && (w.inWorkspace(file) || w.isScratch(file))
}

// isGuarded reports whether a file decides who may do what, or what runs later.
func (w *walker) isGuarded(file string) bool {
	dir, name := path.Split(file)
	isProjects := w.inWorkspace(file) && path.Base(dir) != ".drover"
	if !isProjects && (name == ".env" || name == ".env.local" || name == ".env.production") {
		return true
	}
	// A workspace may itself be in drover's home.
	return inGuardedPlace(file) && (!w.inWorkspace(file+"/") || !inGuardedPlace(w.workspace))
}

func inGuardedPlace(file string) bool {
	prefix := homePrefix().FindString(file)
	return guardedElsewhere().MatchString(file) || prefix != "" && guardedInHome().MatchString(file[len(prefix):])
}
