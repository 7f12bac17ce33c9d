package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools/internal/kept"
	"github.com/drover-fleet/drover/transcript"
)

const (
	roleUser      = "user"
	roleAssistant = "assistant"
	roleTool      = "tool"

	vocabularyNote = "vocabulary"
)

// session is a run, as far as it has been read.
type session struct {
	id      string
	created time.Time
	// entries is the length of its journal.
	entries int
	// vocabulary is that of the user's and the assistant's messages. It is empty
	// if no search has read the journal since it last grew.
	vocabulary string
	messages   []message
}

type message struct {
	ID        int       `json:"id"`
	Role      string    `json:"role"`
	Content   string    `json:"content"`
	Timestamp time.Time `json:"timestamp"`
}

// history is a profile's runs.
type history struct {
	runs    *queue.Store
	redis   *redis.Client
	profile string
	// read counts the bytes that came from the store.
	read int
	// unreadable is the failure to read a journal from the blob store. A search goes on without that run.
	unreadable error
}

// page returns up to n sessions, without their messages.
func (h *history) page(ctx context.Context, skip, n int, oldestFirst bool) ([]*session, error) {
	runs, err := h.redis.ZRangeArgsWithScores(ctx, redis.ZRangeArgs{Key: kept.History(h.profile), Start: skip, Stop: skip + n - 1, Rev: !oldestFirst}).Result()
	if err != nil {
		return nil, fmt.Errorf("list past runs: %w", err)
	}
	pipe := h.redis.Pipeline()
	lengths, notes := make([]*redis.IntCmd, len(runs)), make([]*redis.SliceCmd, len(runs))
	archived := make([]func() int, len(runs))
	for i, run := range runs {
		id := run.Member.(string)
		lengths[i], notes[i] = pipe.LLen(ctx, kept.Journal(id)), pipe.HMGet(ctx, kept.Notes(id), vocabularyNote)
		archived[i] = kept.Archived(ctx, pipe, id)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("list past runs: %w", err)
	}
	sessions := make([]*session, len(runs))
	for i, run := range runs {
		s := &session{id: run.Member.(string), created: time.UnixMicro(int64(run.Score)).UTC(), entries: archived[i]() + int(lengths[i].Val())}
		note, _ := notes[i].Val()[0].(string)
		if entries, known, _ := strings.Cut(note, ":"); entries == strconv.Itoa(s.entries) {
			s.vocabulary = known
		}
		sessions[i], h.read = s, h.read+len(note)
	}
	return sessions, nil
}

// get returns one session with all its messages. Another profile's is not found.
func (h *history) get(ctx context.Context, id string) (*session, error) {
	created, err := h.redis.ZScore(ctx, kept.History(h.profile), id).Result()
	if errors.Is(err, redis.Nil) {
		return nil, fmt.Errorf("no session %.80q is kept: call without arguments for the latest", id)
	} else if err != nil {
		return nil, err
	}
	s := &session{id: id, created: time.UnixMicro(int64(created)).UTC()}
	err = h.load(ctx, []*session{s}, true)
	return s, cmp.Or(err, h.unreadable)
}

// load reads the messages of the runs' own agents.
func (h *history) load(ctx context.Context, sessions []*session, withTools bool) error {
	pipe := h.redis.Pipeline()
	journals := make([]*redis.StringSliceCmd, len(sessions))
	archived := make([]func() int, len(sessions))
	for i, s := range sessions {
		journals[i] = pipe.LRange(ctx, kept.Journal(s.id), 0, -1)
		// In this order, a journal that is archived in between is not taken for an empty one.
		archived[i] = kept.Archived(ctx, pipe, s.id)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("read past runs: %w", err)
	}
	for i, s := range sessions {
		entries := journals[i].Val()
		if archived[i]() > 0 {
			entries = h.readArchived(ctx, s.id)
		}
		s.entries, s.messages = len(entries), nil
		for at, entry := range entries {
			h.read += len(entry)
			if m, ok := messageOf(at+1, entry, withTools); ok {
				s.messages = append(s.messages, m)
			}
		}
	}
	return nil
}

func (h *history) readArchived(ctx context.Context, id string) (texts []string) {
	entries, err := h.runs.Journal(ctx, id, 0)
	h.unreadable = cmp.Or(h.unreadable, err)
	for _, entry := range entries {
		texts = append(texts, string(entry.Data))
	}
	return texts
}

func messageOf(seq int, entry string, withTools bool) (m message, ok bool) {
	// Most of a journal is not wanted, and is not worth decoding.
	switch kind := transcript.Kind(gjson.Get(entry, "kind").Str); {
	case kind == transcript.KindUser:
		m.Role = roleUser
	case kind == transcript.KindReply:
		m.Role = roleAssistant
	case kind == transcript.KindResult && withTools:
		m.Role = roleTool
	default:
		return m, false
	}
	e, err := transcript.Decode(seq, []byte(entry))
	if err != nil || e.Agent != "" || e.Reminder || e.Objection != "" || e.FollowUp != "" {
		return m, false
	}
	m.ID, m.Timestamp, m.Content = seq, e.At, e.Text
	if e.Reply != nil {
		m.Content = e.Reply.Message.Text
		for _, call := range e.Reply.Message.Calls {
			m.Content += "\n" + describeCall(call.Name, call.Arguments)
		}
	}
	m.Content = strings.TrimSpace(m.Content)
	return m, m.Content != ""
}

// describeCall undoes JSON's escapes, which would run into the words after them.
func describeCall(name, arguments string) string {
	// A search's own arguments are left out. Otherwise every earlier search for a word would be a match for it.
	if name == toolName {
		return "[" + name + "]"
	}
	text := "[" + name + "]"
	gjson.Parse(arguments).ForEach(func(key, value gjson.Result) bool {
		text += " " + key.Str + "=" + value.String()
		return true
	})
	return text
}

// said returns the messages of those roles, and their texts.
func (s *session) said(roles ...string) (messages []message, texts []string) {
	for _, m := range s.messages {
		if slices.Contains(roles, m.Role) {
			messages, texts = append(messages, m), append(texts, m.Content)
		}
	}
	return messages, texts
}

// index notes the vocabulary of loaded sessions that lack one, so that later
// searches read a journal only if it has their words.
func (h *history) index(ctx context.Context, sessions []*session) {
	var notes []kept.Note
	for _, s := range sessions {
		if s.vocabulary == "" {
			_, texts := s.said(roleUser, roleAssistant)
			s.vocabulary = vocabulary(texts)
			notes = append(notes, kept.Note{Run: s.id, Name: vocabularyNote, Text: strconv.Itoa(s.entries) + ":" + s.vocabulary})
		}
	}
	_ = kept.WriteNotes(ctx, h.redis, notes...) // The notes only save time, so a failure does not matter.
}

// Forget takes a profile's runs out of its history. They stay in the queue.
func Forget(ctx context.Context, client *redis.Client, profile string) error {
	return client.Del(ctx, kept.History(profile)).Err()
}
