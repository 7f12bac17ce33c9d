package deliver

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/internal/net/httpjson"
)

// slackAnswer has the fields of both methods that an upload takes.
type slackAnswer struct {
	OK        bool   `json:"ok"`
	Error     string `json:"error"`
	UploadURL string `json:"upload_url"`
	FileID    string `json:"file_id"`
}

// uploadToSlack shares a file as the target's bot. No one sees it before the last step, so all of them can be repeated.
func (s *Sender) uploadToSlack(ctx context.Context, target Target, file File) error {
	slot, err := s.callSlack(ctx, target, "files.getUploadURLExternal", url.Values{"filename": {file.Name}, "length": {strconv.Itoa(len(file.Data))}})
	if err != nil {
		return err
	}
	if _, err := s.post(ctx, slot.UploadURL, http.Header{"Content-Type": {"application/octet-stream"}}, file.Data); err != nil {
		return err
	}
	files, err := json.Marshal([]map[string]string{{"id": slot.FileID, "title": file.Name}})
	if err != nil {
		return err
	}
	_, err = s.callSlack(ctx, target, "files.completeUploadExternal", url.Values{"files": {string(files)}, "channel_id": {target.Chat}})
	return err
}

// callSlack calls the API of the site that has the target's webhook: slack.com for hooks.slack.com.
func (s *Sender) callSlack(ctx context.Context, target Target, method string, form url.Values) (answer slackAnswer, err error) {
	hook, err := url.Parse(target.URL)
	if err != nil {
		return answer, httpjson.WithoutURL(err)
	}
	address := url.URL{Scheme: hook.Scheme, Host: strings.TrimPrefix(hook.Host, "hooks."), Path: "/api/" + method}
	header := http.Header{"Authorization": {"Bearer " + target.Token}, "Content-Type": {"application/x-www-form-urlencoded"}}
	body, err := s.post(ctx, address.String(), header, []byte(form.Encode()))
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return answer, &refusal{reason: fmt.Sprintf("%s did not answer as Slack does: %v", method, err), final: true}
	}
	if answer.OK {
		return answer, nil
	}
	// A bot that is not set up must not hold up the texts that follow, which need only the webhook.
	passes := slices.Contains([]string{"internal_error", "fatal_error", "service_unavailable", "request_timeout", "ratelimited"}, answer.Error)
	return answer, &refusal{reason: "Slack answered " + answer.Error + " (the bot needs the scope files:write, and must be in the channel)", final: !passes}
}
