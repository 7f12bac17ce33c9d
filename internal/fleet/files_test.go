package fleet_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io"
	"testing"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

func TestFilesThatAreSentInAreListedDownloadedAndForked(t *testing.T) {
	onBoth(t, func(f *fixture) {
		sent := []client.File{{Path: "run.sh", Content: []byte{0xff, 0}, Executable: true}}
		id := testenv.Must(f.SubmitRun(f.ctx, client.RunRequest{Prompt: "go", Files: sent}))(f).ID
		reply := testenv.Must(transcript.Event{Kind: transcript.KindReply, Reply: &transcript.Reply{}}.Encode())(f)
		testenv.NoError(f, f.take().Append(f.ctx, queue.Batch{Entries: []json.RawMessage{reply}}))
		want := []client.StoredFile{{Path: "run.sh", Type: "file", Mode: "0755", Size: 2}}
		f.same(testenv.Must(f.RunFiles(f.ctx, id, client.StepQuery{}))(f), want)

		var archive bytes.Buffer
		testenv.NoError(f, f.RunArchive(f.ctx, id, client.StepQuery{Step: 1}, &archive))
		entries := tar.NewReader(&archive)
		f.same(testenv.Must(entries.Next())(f).Name, "run.sh")
		f.same(testenv.Must(io.ReadAll(entries))(f), sent[0].Content)
		f.refused(client.CodeInvalid, "step")(f.RunDiff(f.ctx, id, client.StepQuery{Step: 2}, io.Discard))
		f.refused(client.CodeRunNotEnded, "when it ends")(f.RunBundle(f.ctx, id, io.Discard))

		again := client.ForkRequest{RunRequest: client.RunRequest{Prompt: "again", Choices: queue.Choices{Queue: "later"}}}
		fork := testenv.Must(f.ForkRun(f.ctx, id, again))(f)
		f.same(testenv.Must(f.RunFiles(f.ctx, fork.ID, client.StepQuery{}))(f), want)
	})
}

func TestAFileCannotBeSentOutsideTheRunsFolder(t *testing.T) {
	onBoth(t, func(f *fixture) {
		for _, path := range []string{"../a", "/a", "a/../../b"} {
			f.refused(client.CodeInvalid, path)(f.SubmitRun(f.ctx, client.RunRequest{Prompt: "go", Files: []client.File{{Path: path}}}))
		}
	})
}
