package worker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/queue"
)

// Secret is a value that jobs may ask for by name, and then have as a variable.
type Secret struct {
	Value string
	// Profiles are those whose jobs may ask for it. A job that names no profile has "default".
	Profiles []string
}

// resolveVariables finds what the commands of the job get: its variables, and the secrets that it may have.
func (a *attempt) resolveVariables() error {
	variables := map[string]string{}
	for name, value := range a.job.Variables {
		if value == queue.WorkingFolder {
			value = backends.WorkingFolder
		}
		variables[name] = value
	}
	for _, name := range a.job.Secrets {
		key := strings.ToLower(name)
		secret := a.worker.cfg.JobSecrets[key]
		switch {
		case secret.Value == "":
			return fmt.Errorf("this worker has no secret %s: set secrets.%s.value and secrets.%[2]s.profiles on the workers", name, key)
		case !slices.Contains(secret.Profiles, a.job.Profile):
			return fmt.Errorf("the profile %s may not use the secret %s: add it to secrets.%s.profiles on the workers, or choose another profile", a.job.Profile, name, key)
		case a.worker.redactor.String(secret.Value) == secret.Value:
			return fmt.Errorf("the secret %s is too short or too common a word to be kept out of transcripts: give secrets.%s.value a longer one", name, key)
		}
		variables[name] = secret.Value
	}
	a.resolved.variables = variables
	return nil
}
