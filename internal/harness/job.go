package harness

import (
	"errors"

	"github.com/drover-fleet/drover/queue"
)

// CheckJob refuses a job that has a harness, and needs what only drover's own agent can do.
func CheckJob(job queue.Job) error {
	switch {
	case !job.HasHarness():
	case job.Attended:
		return errors.New("a chat needs drover's own agent: drop --harness and --harness-command")
	// A trial asks no one, whatever its profile says.
	case job.Ask && job.Source != queue.SourceBatch:
		return errors.New("a harness runs its own commands, so none can wait for a person: drop --ask, from the job or its profile, or use --harness drover")
	case job.Scenario != nil && len(job.Scenario.MCPServers) > 0:
		return errors.New("the task has MCP servers, which only drover's own agent can be given: drop the harness")
	}
	return nil
}
