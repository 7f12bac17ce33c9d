package worker

import (
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

func TestEveryStageHasTheJobsVariablesAndSecrets(t *testing.T) {
	const value = "it's a \"long\" $value\nof `two` lines\\"
	record := `printf '%s %s,' "$CARD" "$Npm_Token" >> seen`
	f := newFleet(t, modeltest.Steps(shell(record+`; echo "$Npm_Token"`), modeltest.Say("done")))
	f.cfg.JobSecrets = map[string]Secret{"npm_token": {Value: value, Profiles: []string{"default"}}}
	job := f.checkedJob(record, 0)
	job.Variables, job.Secrets = map[string]string{"CARD": "t_1", "UID": "5"}, queue.SecretNames{"Npm_Token"}
	job.Setup, job.Script = &queue.Stage{Command: record}, &queue.Stage{Command: record + "; echo news"}
	expectSuccess(t, f.run(job), "done")
	if want := strings.Repeat("t_1 "+value+",", 4); f.read("seen") != want {
		t.Errorf("the commands saw %q, want %q", f.read("seen"), want)
	}
	f.expectResults("[redacted-by-drover]")
}

func TestVariablesOpenNoSandbox(t *testing.T) {
	f := newFleet(t, modeltest.Always(modeltest.Say("done")))
	run := f.run(queue.Job{Variables: map[string]string{"CARD": "t_1"}})
	expectSuccess(t, run, "done")
	if opened := f.events(run.ID, transcript.KindSandbox); len(opened) > 0 {
		t.Errorf("the journal has %+v", opened)
	}
}

func TestASecretThatAJobMayNotHaveFailsItBeforeAModelIsPaid(t *testing.T) {
	f := newFleet(t, modeltest.Always(modeltest.Say("done")))
	f.cfg.JobSecrets = map[string]Secret{
		"theirs": {Value: "a-long-value", Profiles: []string{"deployer"}}, "nobodys": {Value: "a-long-value"}, "short": {Value: "123", Profiles: []string{"default"}},
	}
	for name, said := range map[string]string{
		"THEIRS": "add it to secrets.theirs.profiles", "NOBODYS": "may not use", "MISSING": "set secrets.missing.value", "SHORT": "too short",
	} {
		expectFailure(t, f.run(queue.Job{Options: queue.Options{Secrets: queue.SecretNames{name}}}), queue.FaultInfrastructure, said)
	}
	f.expectRequests(0)
}
