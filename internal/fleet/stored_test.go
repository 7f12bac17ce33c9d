package fleet_test

import (
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler/cron"
)

func TestACronEditChangesOnlyWhatItNames(t *testing.T) {
	onBoth(t, func(f *fixture) {
		testenv.Must(f.AddSkills(f.ctx, "", client.SkillsRequest{Skills: []client.SkillFolder{skillNamed("a", "A."), skillNamed("b", "B.")}}))(f)
		in := client.CronFields{Schedule: "@daily", Prompt: "go", Name: "a/b?", Deliver: queue.Names{"OPS"}, Retries: 2}
		in.Skills, in.Model, in.Tokens, in.TopP = queue.Names{"a"}, "m", 9, new(0.5)
		job := testenv.Must(f.CreateCronJob(f.ctx, client.CronRequest{CronFields: in}))(f)
		f.same([]any{job.Deliver, len(job.NextRuns)}, []any{[]string{"ops"}, 3})

		edit := client.CronEdit{AddSkills: queue.Names{"b"}, RemoveSkills: queue.Names{"a"}}
		edit.Prompt, edit.SystemPrompt = "not named", new("")
		patch := client.Patch[client.CronEdit]{Fields: []string{"model", "budget_tokens", "top_p", "system_prompt", "add_skills", "remove_skills"}, Values: edit}
		want := job.Spec
		want.Skills, want.Model, want.Tokens, want.Options = []string{"b"}, "", 0, queue.Options{SystemPrompt: new("")}
		f.same(testenv.Must(f.EditCronJob(f.ctx, "a/b?", patch))(f).Spec, want)
		f.same(len(f.warnings), 1)
		f.refused(client.CodeInvalid, "loads no skill")(f.EditCronJob(f.ctx, job.ID, patch))
		in.Deliver = queue.Names{"nobody"}
		f.refused(client.CodeInvalid, "ops")(f.CreateCronJob(f.ctx, client.CronRequest{CronFields: in}))
	})
}

func TestACronJobIsPausedRunAndRemoved(t *testing.T) {
	onBoth(t, func(f *fixture) {
		id := testenv.Must(f.CreateCronJob(f.ctx, client.CronRequest{CronFields: client.CronFields{Schedule: "@daily", Prompt: "go"}}))(f).ID
		f.same(testenv.Must(f.PauseCronJob(f.ctx, id))(f).State, cron.Paused)
		f.same(testenv.Must(f.ResumeCronJob(f.ctx, id))(f).State, cron.Scheduled)
		run := testenv.Must(f.TriggerCronJob(f.ctx, id, client.TriggerRequest{}))(f)
		testenv.NoError(f, f.FireDueCronJobs(f.ctx))
		for _, ref := range []string{id, ""} {
			f.same(testenv.Must(f.CronHistory(f.ctx, ref, client.HistoryQuery{}))(f)[0].RunID, run.ID)
		}
		testenv.Must(f.RemoveCronJob(f.ctx, id))(f)
		f.refused(client.CodeCronJobNotFound, id)(f.CronJob(f.ctx, id))
	})
}

func TestACronJobRunsOnceForEachKey(t *testing.T) {
	onBoth(t, func(f *fixture) {
		for _, name := range []string{"a", "b"} {
			job := testenv.Must(f.CreateCronJob(f.ctx, client.CronRequest{CronFields: client.CronFields{Name: name, Schedule: "every 24h", Prompt: "go"}}))(f)
			trigger := func(ref, key string) queue.Run {
				return testenv.Must(f.TriggerCronJob(f.ctx, ref, client.TriggerRequest{Key: key}))(f)
			}
			first := trigger(job.ID, "k")
			f.same([]string{first.SourceID, trigger(name, "k").ID}, []string{job.ID, first.ID})
			for _, key := range []string{"other", "", ""} {
				trigger(job.ID, key)
			}
			f.same(len(testenv.Must(f.CronHistory(f.ctx, job.ID, client.HistoryQuery{}))(f)), 4)
		}
	})
}

func TestACardGoesThroughItsStates(t *testing.T) {
	onBoth(t, func(f *fixture) {
		events := testenv.Must(f.WatchBoard(f.ctx, "default"))(f)
		parent := f.card(client.CardRequest{Title: "plan"})
		f.same(testenv.Await(f.T, events, "an event").Card, parent.ID)
		id := f.card(client.CardRequest{Title: "build", Choices: queue.Choices{Cwd: "/src"}}).ID
		leaves := func(want kanban.Status) func(kanban.Card, error) {
			return func(card kanban.Card, err error) {
				f.Helper()
				f.same(testenv.Must(card, err)(f).Status, want)
			}
		}
		leaves(kanban.Todo)(f.LinkCards(f.ctx, parent.ID, id))
		f.refused(client.CodeCardRefused, "")(f.LinkCards(f.ctx, id, parent.ID))
		leaves(kanban.Ready)(f.UnlinkCards(f.ctx, parent.ID, id))
		leaves(kanban.Blocked)(f.BlockCard(f.ctx, id, kanban.Block{}))
		leaves(kanban.Ready)(f.UnblockCard(f.ctx, id, client.UnblockRequest{Comment: "Use Go.", Author: "ops"}))
		leaves(kanban.Scheduled)(f.ScheduleCard(f.ctx, id, client.ScheduleRequest{}))
		leaves(kanban.Scheduled)(f.EditCard(f.ctx, id, client.CardEdit{Body: new(""), Priority: new(3), BudgetTokens: new(0)}))
		if prompt := testenv.Must(f.CardPrompt(f.ctx, id))(f).Prompt; !strings.Contains(prompt, "Use Go.") {
			f.Errorf("the prompt lacks the answer: %s", prompt)
		}
		leaves(kanban.Ready)(f.UnblockCard(f.ctx, id, client.UnblockRequest{}))
		leaves(kanban.Review)(f.RequestReview(f.ctx, id, client.ReviewRequest{Summary: "look"}))
		leaves(kanban.Ready)(f.RequestChanges(f.ctx, id, kanban.ChangeRequest{Reason: "shorter"}))
		leaves(kanban.Review)(f.RequestReview(f.ctx, id, client.ReviewRequest{}))
		leaves(kanban.Ready)(f.ReopenCard(f.ctx, id, client.ReopenRequest{}))
		f.refused(client.CodeCardRefused, "triage")(f.SpecifyCard(f.ctx, id, client.PlanRequest{}))
		f.refused(client.CodeCardRefused, "triage")(f.DecomposeCard(f.ctx, id, client.PlanRequest{}))
		f.refused(client.CodeInvalid, "unknown assignee")(f.CreateSwarm(f.ctx, client.SwarmRequest{Goal: "x", Verifier: "nobody"}))
		leaves(kanban.Done)(f.CompleteCard(f.ctx, id, client.CompleteRequest{Summary: "built"}))
		leaves(kanban.Archived)(f.ArchiveCard(f.ctx, parent.ID))

		detail := testenv.Must(f.Card(f.ctx, id))(f)
		f.same([]any{detail.Priority, detail.Comments[0].Author, detail.Workspace}, []any{3, "ops", kanban.Workspace{Kind: kanban.Dir, Path: "/src"}})
		f.same(testenv.Must(f.Board(f.ctx, "default"))(f), testenv.Must(f.Boards(f.ctx))(f)[0])
		f.refused(client.CodeInvalid, "only one")(f.CreateCard(f.ctx, client.CardRequest{Title: "a", Assignee: "x", Choices: queue.Choices{Profile: "y"}}))
		f.refused(client.CodeCardNotFound, "t_0")(f.Card(f.ctx, "t_0"))
	})
}

func TestAnAttachmentComesBackWhole(t *testing.T) {
	onBoth(t, func(f *fixture) {
		id := f.card(client.CardRequest{Title: "read"}).ID
		for _, name := range []string{"a b%20#?.tar.gz", ".env", "résumé.bin"} {
			content := []byte(name + "\x00\xff\r\n")
			testenv.Must(f.Attach(f.ctx, id, client.AttachRequest{Filename: name, Content: content}))(f)
			f.same(testenv.Must(f.Attachment(f.ctx, id, name))(f), content)
			testenv.Must(f.Detach(f.ctx, id, name))(f)
			if _, err := f.Attachment(f.ctx, id, name); err == nil || !client.AsError(err).Permanent() {
				f.Errorf("got %v for a file that was removed", err)
			}
		}
	})
}

func TestAProfileOwnsItsSkillsAndMemory(t *testing.T) {
	onBoth(t, func(f *fixture) {
		p := client.Profile{Name: "Writer", Provider: "Elsewhere", Model: "m"}
		f.same(testenv.Must(f.CreateProfile(f.ctx, p))(f), client.Profile{Name: "writer", Provider: "elsewhere", Model: "m"})
		if len(f.warnings) != 1 || !strings.Contains(f.warnings[0], `unknown provider "elsewhere"`) {
			f.Errorf("the warnings are %q", f.warnings)
		}
		f.refused(client.CodeConflict, "exists")(f.CreateProfile(f.ctx, p))
		patch := client.Patch[client.Profile]{Fields: []string{"provider", "reasoning"}, Values: client.Profile{Options: queue.Options{Reasoning: "Low"}}}
		f.same(testenv.Must(f.EditProfile(f.ctx, "writer", patch))(f), client.Profile{Name: "writer", Model: "m", Options: queue.Options{Reasoning: "low"}})

		notes := client.SkillsRequest{Skills: []client.SkillFolder{skillNamed("notes", "Write.")}}
		testenv.Must(f.AddSkills(f.ctx, "writer", notes))(f)
		f.refused(client.CodeConflict, "--force")(f.AddSkills(f.ctx, "writer", notes))
		f.refused(client.CodeInvalid, "holds a secret")(f.AddSkills(f.ctx, "writer", client.SkillsRequest{Skills: []client.SkillFolder{skillNamed("leak", secret)}}))
		f.same(testenv.Must(f.Skill(f.ctx, "writer", "notes"))(f).Files, notes.Skills[0].Files)
		f.refused(client.CodeSkillNotFound, "other")(f.RemoveSkills(f.ctx, "writer", []string{"notes", "other"}))
		f.same(len(testenv.Must(f.Skills(f.ctx, "writer"))(f)), 1)

		edit := func(in client.MemoryEdit) (client.Memory, error) {
			return f.EditMemory(f.ctx, "writer", client.MemoryUser, in)
		}
		testenv.Must(edit(client.MemoryEdit{Text: "from an agent"}))(f)
		f.same(testenv.Must(edit(client.MemoryEdit{Text: "mine", Before: []string{}}))(f).Entries, []string{"mine", "from an agent"})
		f.refused(client.CodeInvalid, "user_char_limit")(edit(client.MemoryEdit{Text: strings.Repeat("a", 51)}))

		testenv.Must(f.RemoveProfile(f.ctx, "writer"))(f)
		f.refused(client.CodeProfileNotFound, "writer")(f.Memory(f.ctx, "writer", client.MemoryUser))
		testenv.Must(f.CreateProfile(f.ctx, p))(f)
		f.same([]int{len(testenv.Must(f.Skills(f.ctx, "writer"))(f)), len(testenv.Must(f.Memory(f.ctx, "writer", client.MemoryUser))(f).Entries)}, []int{0, 0})
	})
}

func TestAnImportOnlyAdds(t *testing.T) {
	onBoth(t, func(f *fixture) {
		job := cron.Job{ID: "0123456789ab", Spec: cron.Spec{Schedule: "@daily", Prompt: "go"}, CreatedAt: time.Now()}
		card := kanban.Card{ID: "t_0123abcd", Board: "default", Title: "Tidy", Status: kanban.Blocked, Assignee: "theirs", CreatedAt: time.Now()}
		card.Workspace.Kind = kanban.Scratch
		for round, model := range []string{"first", "second"} {
			imported := testenv.Must(f.ImportProfile(f.ctx, client.ProfileImport{Profile: client.Profile{Name: "theirs", Model: model}}))(f)
			f.same(imported.Present, round > 0)
			testenv.NoError(f, f.ImportMemory(f.ctx, "theirs", client.MemoryNotes, client.MemoryImport{Entries: []string{strings.Repeat("a", 60)}, Limit: 100}))
			testenv.NoError(f, f.ImportCronJob(f.ctx, job))
			testenv.NoError(f, f.ImportCard(f.ctx, client.CardImport{Card: kanban.Detail{Card: card}}))
		}
		f.same(testenv.Must(f.Profile(f.ctx, "theirs"))(f).Model, "first")
		f.same(len(testenv.Must(f.Memory(f.ctx, "theirs", client.MemoryNotes))(f).Entries), 1)
		f.same(testenv.Must(f.CronJob(f.ctx, job.ID))(f).State, cron.Paused)
		f.same(testenv.Must(f.Card(f.ctx, card.ID))(f).Status, kanban.Blocked)
	})
}
