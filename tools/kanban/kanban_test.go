package kanban

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/text/redact"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/tools/skills"
	"github.com/drover-fleet/drover/tools/toolstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// desk is an agent, and a board with a dispatcher but no workers.
type desk struct {
	*toolstest.Agent
	t     *testing.T
	runs  *queue.Store
	cards *kanban.Store
}

func newDesk(t *testing.T) *desk {
	runs := testenv.Must(queue.Open(t.Context(), queue.Config{URL: testenv.AnyRedis(t)}, zap.NewNop()))(t)
	d := &desk{t: t, runs: runs, cards: kanban.NewStore(runs), Agent: toolstest.Start(t, Toolset(Config{Runs: runs, MaxCreated: 3}))}
	d.Context.Run.Toolsets = []string{"file", "kanban"}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		d.cards.Dispatch(t.Context(), kanban.Policy{}, func(context.Context, kanban.Notice) error { return nil }, zap.NewNop())
	}()
	t.Cleanup(func() {
		<-stopped
		_ = runs.Close()
	})
	return d
}

func (d *desk) add() string {
	return testenv.Must(d.cards.Create(d.t.Context(), kanban.Draft{Title: "x"}))(d.t).ID
}

func (d *desk) show(id string) kanban.Detail {
	return testenv.Must(d.cards.Show(d.t.Context(), id))(d.t)
}

// work makes the agent the card's.
func (d *desk) work(id string) string {
	testenv.Eventually(d.t, "the card has a run", func() bool {
		d.Context.Run.ID = d.show(id).RunID
		return d.Context.Run.ID != ""
	})
	return id
}

func (d *desk) refuses(name, arguments, reason string) {
	d.t.Helper()
	if result := d.Call(name, arguments); !result.Failed || result.Ending != nil || !strings.Contains(result.Text, reason) {
		d.t.Errorf("%s %s gave %s, want a refusal with %q", name, arguments, result.Text, reason)
	}
}

func (d *desk) does(name, arguments string) string {
	d.t.Helper()
	result := d.Call(name, arguments)
	var got outcome
	if err := json.Unmarshal([]byte(result.Text), &got); err != nil || !got.OK {
		d.t.Fatalf("%s %s gave %s", name, arguments, result.Text)
	}
	return got.TaskID
}

func TestAWorkerKeepsToItsOwnCard(t *testing.T) {
	d := newDesk(t)
	other, own := d.add(), d.work(d.add())
	named := `{"task_id":"` + other + `"`
	d.refuses("kanban_complete", named+`,"summary":"x"}`, "only to your own card")
	d.refuses("kanban_block", named+`,"reason":"x"}`, "only to your own card")
	d.refuses("kanban_attach", named+`,"filename":"a","content_base64":"eA=="}`, "only to your own card")
	d.refuses("kanban_heartbeat", named+`}`, "only to your own card")
	d.refuses("kanban_unblock", named+`}`, "not for a card's worker")
	d.refuses("kanban_list", `{}`, "not for a card's worker")
	d.refuses("kanban_complete", `{}`, "give a summary")
	d.refuses("kanban_complete", `{"summary":"x","created_cards":["`+other+`"]}`, "you did not make")
	d.refuses("kanban_create", `{"title":"x","project":"p"}`, "not supported")
	if job := d.show(d.does("kanban_create", `{"title":"x","goal_mode":true,"goal_max_turns":5}`)).Job; !job.Goal || job.GoalMaxTurns != 5 {
		t.Errorf("the card has the choices %+v", job.Options)
	}
	d.does("kanban_comment", named+`,"body":"hello","board":"default"}`)
	if shown := toolstest.Call[shown](d.Agent, "kanban_show", named+`}`); !strings.Contains(shown.WorkerContext, "default (agent): hello") {
		t.Errorf("got %+v", shown)
	}
	d.Context.Agent = "child"
	d.refuses("kanban_complete", `{"summary":"x"}`, "only the card's own agent")
	d.Context.Agent = ""
	if result := d.Call("kanban_complete", `{"result":"x","metadata":{"n":1}}`); result.Ending == nil || d.show(own).Status != kanban.Running {
		t.Errorf("got %s, and the card must wait for the run to end", result.Text)
	}
}

func TestARunThatHasLostItsCardIsStopped(t *testing.T) {
	d := newDesk(t)
	testenv.Must(d.cards.Archive(t.Context(), d.work(d.add())))(t)
	set := testenv.Must(testenv.Must(tools.NewRegistry(Toolset(Config{Runs: d.runs})))(t).Select([]string{"kanban"}))(t)
	for name, arguments := range map[string]string{"complete": `{"summary":"x"}`, "block": `{"reason":"x"}`, "create": `{"title":"x"}`} {
		if _, err := set.Call(t.Context(), d.Context, "kanban_"+name, arguments); err == nil || !strings.Contains(err.Error(), "no longer holds") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestArtifactsAreKeptWholeOrNotAtAll(t *testing.T) {
	d := newDesk(t)
	id := d.work(d.add())
	secret := "correct-horse-" + "battery"
	d.Context.Redactor = redact.New([]string{secret}, true)
	for name, content := range map[string]string{"fine": "x", ".env": "A=b", "leaky": secret, "large": strings.Repeat("\xff", kanban.MaxAttachmentBytes+1)} {
		if err := os.WriteFile(filepath.Join(d.Dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, reason := range map[string]string{"gone": "cannot be read", ".": "cannot be read", "leaky": "a secret", "large": "25MiB", ".env": "read denied"} {
		d.refuses("kanban_complete", `{"summary":"x","artifacts":["fine","`+name+`"]}`, reason)
	}
	d.does("kanban_attach", `{"filename":"a.bin","content_base64":"`+base64.StdEncoding.EncodeToString([]byte{0, 255})+`"}`)
	d.refuses("kanban_attach", `{"filename":"a.bin","content_base64":""}`, "nothing was attached")
	if files := toolstest.Call[attachmentList](d.Agent, "kanban_attachments", `{}`); files.TaskID != id || len(files.Attachments) != 1 || files.Attachments[0].Size != 2 {
		t.Errorf("got %+v", files)
	}
}

func TestAMadeCardGetsNoMoreThanItsCreatorHas(t *testing.T) {
	d := newDesk(t)
	d.work(d.add())
	for name, choices := range map[string]profile.Profile{
		"admin": {Toolsets: []string{"terminal"}}, "remote": {Backend: "ssh"}, "reader": {Toolsets: []string{"file"}},
	} {
		testenv.Must(profile.NewStore(d.runs.Redis()).Update(t.Context(), name, func(p *profile.Profile, _ bool) error {
			p.Toolsets, p.Backend = choices.Toolsets, choices.Backend
			return nil
		}))(t)
	}
	d.refuses("kanban_create", `{"title":"x","assignee":"admin"}`, `toolset \"terminal`)
	d.refuses("kanban_create", `{"title":"x","assignee":"remote"}`, "backend ssh")
	d.refuses("kanban_create", `{"title":"x","assignee":"nobody"}`, "no such profile")
	for assignee, want := range map[string][]string{"reader": {"file"}, "default": {"file", "kanban"}} {
		job := testenv.Must(d.cards.Job(t.Context(), d.does("kanban_create", `{"title":"x","assignee":"`+assignee+`"}`)))(t)
		if job.Backend != "local" || !slices.Equal(job.Toolsets, want) {
			t.Errorf("a card for %s has %s and %v", assignee, job.Backend, job.Toolsets)
		}
	}
	const inFolder = `{"title":"x","workspace_kind":"dir","workspace_path":"/srv/app"}`
	d.does("kanban_create", inFolder)
	d.refuses("kanban_create", strings.Replace(inFolder, "dir", "worktree", 1), "toolset terminal")
	d.Context.Run.Backend = "docker"
	d.refuses("kanban_create", inFolder, "only the folder that you were given")
}

func TestCardsThatMakeCardsComeToAnEnd(t *testing.T) {
	d := newDesk(t)
	d.work(d.add())
	for range 3 {
		d.work(d.does("kanban_create", `{"title":"again"}`))
	}
	d.refuses("kanban_create", `{"title":"again"}`, "kanban.max_created")
}

func TestARunWithoutACardSteersTheBoard(t *testing.T) {
	d := newDesk(t)
	d.Context.Run.ID = testenv.Must(d.runs.Submit(t.Context(), queue.Job{Prompt: "organise"}))(t).ID
	first, second := d.does("kanban_create", `{"title":"a","triage":true}`), d.does("kanban_create", `{"title":"b","initial_status":"blocked"}`)
	d.does("kanban_link", `{"parent_id":"`+first+`","child_id":"`+second+`"}`)
	d.does("kanban_unblock", `{"task_id":"`+second+`"}`)
	if got := toolstest.Call[listed](d.Agent, "kanban_list", `{"status":"todo"}`); got.Count != 1 || got.Tasks[0].ID != second {
		t.Errorf("got %+v", got)
	}
	d.refuses("kanban_complete", `{"summary":"x"}`, "give task_id")
	d.does("kanban_complete", `{"task_id":"`+first+`","summary":"x"}`)
	d.work(second)
}

func TestOnlyACreatorWithSkillsGivesACardItsAssigneesSkills(t *testing.T) {
	d := newDesk(t)
	d.work(d.add())
	const create = `{"title":"x","skills":["shear"]}`
	d.refuses("kanban_create", create, "toolset skills")
	d.Context.Run.Toolsets = append(d.Context.Run.Toolsets, "skills")
	d.refuses("kanban_create", create, "no such skill")
	shear := skills.Skill{Files: map[string]skills.File{skills.MainFile: {Content: []byte("---\nname: shear\ndescription: d\n---")}}}
	if err := skills.NewStore(d.runs.Redis()).Put(t.Context(), "default", shear); err != nil {
		t.Fatal(err)
	}
	if job := testenv.Must(d.cards.Job(t.Context(), toolstest.Call[outcome](d.Agent, "kanban_create", create).TaskID))(t); !slices.Equal(job.Skills, []string{"shear"}) {
		t.Errorf("the card's job has %v", job.Skills)
	}
}

func TestOnlyAnImplementerRequestsAReviewAndOnlyAReviewerChanges(t *testing.T) {
	d := newDesk(t)
	testenv.Must(profile.NewStore(d.runs.Redis()).Update(t.Context(), "admin", func(p *profile.Profile, _ bool) error {
		p.Toolsets = []string{"terminal"}
		return nil
	}))(t)
	own := d.work(d.add())
	d.refuses("kanban_request_changes", `{"reason":"x"}`, "you are its implementer")
	d.refuses("kanban_request_review", `{"summary":" "}`, "give a summary")
	d.refuses("kanban_request_review", `{"summary":"x","reviewer":"nobody"}`, "no such profile")
	d.refuses("kanban_request_review", `{"summary":"x","reviewer":"admin"}`, "choose another reviewer")
	ending := d.Call("kanban_request_review", `{"summary":"x","reviewer":"default"}`).Ending
	if ending == nil || ending.Unfinished || !strings.Contains(string(ending.Verdict), `"toolsets":["file","kanban"]`) {
		t.Fatalf("the request ended the run with %+v", ending)
	}

	testenv.Must(d.cards.RequestReview(t.Context(), own, kanban.ReviewRequest{}))(t)
	testenv.Eventually(t, "the review is claimed", func() bool { return d.show(own).Runs == 2 })
	d.work(own)
	d.refuses("kanban_request_review", `{"summary":"x"}`, "you are this card's reviewer")
	for tool, arguments := range map[string]string{"kanban_request_changes": `{"reason":"x"}`, "kanban_complete": `{"summary":"x"}`} {
		if ending := d.Call(tool, arguments).Ending; ending == nil || !ending.Unfinished {
			t.Errorf("%s ended the review with %+v, and nothing of it may be checked or pushed", tool, ending)
		}
	}
}

func TestACardMadeFromARepositoryCardIsCheckedReviewedAndMergedAlike(t *testing.T) {
	d := newDesk(t)
	testenv.Must(profile.NewStore(d.runs.Redis()).Update(t.Context(), "critic", func(*profile.Profile, bool) error { return nil }))(t)
	options := queue.Options{Repo: "https://forge.test/app", Ref: "dev", Branch: "mine", PR: true, CheckCommand: "make test"}
	draft := kanban.Draft{Title: "x", Reviewer: "critic", Terms: kanban.Terms{Merge: true, Job: queue.Job{Options: options}}}
	d.work(testenv.Must(d.cards.Create(t.Context(), draft))(t).ID)
	d.refuses("kanban_request_review", `{"summary":"x","reviewer":"default"}`, "this card's reviewer is critic")
	options.Branch = ""
	if made := d.show(d.does("kanban_create", `{"title":"x"}`)); !reflect.DeepEqual(made.Job.Options, options) || made.Reviewer != "critic" || !made.Merge {
		t.Errorf("got %+v", made.Card)
	}
	if made := d.show(d.does("kanban_create", `{"title":"x","workspace_kind":"scratch"}`)); made.Job.Repo+made.Reviewer != "" || made.Merge {
		t.Errorf("got %+v", made.Card)
	}
}
