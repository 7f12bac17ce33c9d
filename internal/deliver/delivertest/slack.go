package delivertest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
)

// These are the bot that the Slack server knows, and the channel that it is in.
const (
	SlackToken   = "stand-in-slack-bot"
	SlackChannel = "C0FILES"
)

// StartSlack stands in for a Slack webhook, at its URL, and for the three steps of an upload.
func StartSlack(t testing.TB) *Inbox[Chat] {
	inbox := &Inbox[Chat]{t: t}
	var mu sync.Mutex
	files, lengths := map[string]Chat{}, map[string]string{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		refuse := func(reason string) { fmt.Fprintf(w, `{"ok":false,"error":%q}`, reason) }
		switch id := r.URL.Query().Get("file"); {
		case r.URL.Path == "/services/hook":
			var message struct{ Text string }
			if json.NewDecoder(r.Body).Decode(&message) != nil || message.Text == "" {
				http.Error(w, "no_text", http.StatusBadRequest)
				return
			}
			inbox.add(Chat{Method: "slack", Text: message.Text})
		case r.URL.Path == "/upload":
			data, _ := io.ReadAll(r.Body)
			files[id] = Chat{Method: "slack", File: files[id].File, Text: string(data)}
		case r.Header.Get("Authorization") != "Bearer "+SlackToken:
			refuse("invalid_auth")
		case r.URL.Path == "/api/files.getUploadURLExternal":
			id = fmt.Sprint("F", len(files))
			files[id], lengths[id] = Chat{File: r.FormValue("filename")}, r.FormValue("length")
			fmt.Fprintf(w, `{"ok":true,"file_id":%q,"upload_url":"http://%s/upload?file=%[1]s"}`, id, r.Host)
		case r.URL.Path != "/api/files.completeUploadExternal":
			refuse("unknown_method")
		case r.FormValue("channel_id") != SlackChannel:
			refuse("not_in_channel")
		default:
			var shared []struct{ ID string }
			if json.Unmarshal([]byte(r.FormValue("files")), &shared) != nil || len(shared) != 1 || strconv.Itoa(len(files[shared[0].ID].Text)) != lengths[shared[0].ID] {
				refuse("file_not_found")
				return
			}
			inbox.add(files[shared[0].ID])
			fmt.Fprint(w, `{"ok":true}`)
		}
	}))
	t.Cleanup(server.Close)
	inbox.URL = server.URL + "/services/hook"
	return inbox
}
