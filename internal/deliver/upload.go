package deliver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"mime/multipart"
	"net/http"
	"path"
	"slices"
	"strings"
)

const (
	// MaxFileBytes is the most that a message's files may have together, and
	// Telegram's limit for one.
	MaxFileBytes = 50 << 20

	maxDiscordFile, maxTelegramPhoto = 10 << 20, 10 << 20
)

// checkFile says why the target would refuse a file, so that it is known before any part of the message is sent.
func (s *Sender) checkFile(to Address, file File) error {
	switch target := s.targets[to.Target]; {
	case to.Platform == slack && (target.Token == "" || target.Chat == ""):
		return fmt.Errorf("a Slack webhook takes no files without a bot: set targets.%s.token and targets.%[1]s.chat", to.Target)
	case len(file.Data) == 0:
		return errors.New("it is empty")
	case to.Platform == discord && len(file.Data) > maxDiscordFile:
		return fmt.Errorf("it is over Discord's limit of %d MB", maxDiscordFile>>20)
	}
	return nil
}

func (s *Sender) upload(ctx context.Context, to Address, file File) ([]byte, error) {
	if to.Platform == slack {
		return nil, s.uploadToSlack(ctx, s.targets[to.Target], file)
	}
	if to.Platform == discord {
		return s.postForm(ctx, to, "", "files[0]", file)
	}
	method, field := "", ""
	switch extension := strings.ToLower(path.Ext(file.Name)); {
	case slices.Contains([]string{".png", ".jpg", ".jpeg", ".webp"}, extension) && len(file.Data) <= maxTelegramPhoto:
		method, field = "sendPhoto", "photo"
	case extension == ".ogg" || extension == ".opus":
		method, field = "sendVoice", "voice"
	}
	if method != "" {
		// Telegram refuses some, such as a very tall photo, that it takes as documents.
		answer, err := s.postForm(ctx, to, method, field, file)
		if refused, ok := errors.AsType[*refusal](err); !ok || !refused.final {
			return answer, err
		}
	}
	return s.postForm(ctx, to, "sendDocument", "document", file)
}

func (s *Sender) postForm(ctx context.Context, to Address, method, field string, file File) ([]byte, error) {
	address, err := s.endpoint(to, method)
	if err != nil {
		return nil, err
	}
	// Writing to memory cannot fail.
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	if to.Platform == telegram {
		_ = form.WriteField("chat_id", to.Chat)
		if to.Thread != "" {
			_ = form.WriteField("message_thread_id", to.Thread)
		}
	}
	part, _ := form.CreateFormFile(field, file.Name)
	_, _ = part.Write(file.Data)
	_ = form.Close()
	return s.post(ctx, address, http.Header{"Content-Type": {form.FormDataContentType()}}, body.Bytes())
}
