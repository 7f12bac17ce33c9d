package doctor

import (
	"context"
	"os"
	"os/exec"
	"slices"
)

// checkRepos calls no forge, since a prefix names no repository. It says nothing unless the settings have some.
func (d *doctor) checkRepos(context.Context) (findings []Finding) {
	repos := d.Repos()
	if len(repos.Allow)+len(repos.Credentials) == 0 {
		return nil
	}
	if err := repos.Check(); err != nil {
		return found(Failed, err.Error(), "correct it, or no worker starts")
	}
	if _, err := exec.LookPath("git"); err != nil {
		return found(Failed, "git is not installed", "install git 2.38 or later")
	}
	for _, c := range repos.Credentials {
		for _, path := range slices.DeleteFunc([]string{c.SSHKey, c.KnownHosts}, func(path string) bool { return path == "" }) {
			if _, err := os.ReadFile(path); err != nil {
				findings = append(findings, Finding{Status: Failed, Detail: err.Error(), Fix: "correct the path in repos.credentials, for " + c.Prefix})
			}
		}
	}
	if findings == nil {
		return found(OK, "git is installed, and each prefix and key can be read", "")
	}
	return findings
}
