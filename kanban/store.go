package kanban

import (
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/store/lua"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/queue"
)

const prefix = "drover:kanban:"

// The errors that are the caller's to fix.
var (
	ErrNotFound = errors.New("no such card")
	// ErrRefused marks bad input, and a change that the board does not allow.
	ErrRefused = errors.New("refused")
)

var errIDTaken = errors.New("the card's id is taken")

// refusedError is an ErrRefused that prints only its reason.
type refusedError string

func (r refusedError) Error() string      { return string(r) }
func (refusedError) Is(target error) bool { return target == ErrRefused }

func refuse(format string, args ...any) error { return refusedError(fmt.Sprintf(format, args...)) }

func notFound(id string) error {
	return fmt.Errorf("%w: %.80q; list the board to see its ids", ErrNotFound, id)
}

// Store is a fleet's boards. It is safe for concurrent use.
type Store struct {
	runs     *queue.Store
	redis    *redis.Client
	profiles *profile.Store
}

// NewStore touches nothing until it is used.
func NewStore(runs *queue.Store) *Store {
	return &Store{runs: runs, redis: runs.Redis(), profiles: profile.NewStore(runs.Redis())}
}

//go:embed lua
var luaFiles embed.FS

var script = lua.Folder(luaFiles, "transitions", "shared/files", "shared/owners", "prelude", "new", "flow")

var (
	attachScript    = script("attach")
	commentScript   = script("comment")
	createScript    = script("create")
	detachScript    = script("detach")
	dispatchScript  = script("dispatch")
	editScript      = script("edit")
	importScript    = script("import")
	linkScript      = script("link")
	moveScript      = script("move")
	readScript      = script("read")
	settleScript    = script("settle")
	submittedScript = script("submitted")
)

// call runs a script, which sees args as a table. Empty values must be
// left out, since Lua takes "" and JSON's null for true.
func (s *Store) call(ctx context.Context, script lua.Script, args any, more ...any) *redis.Cmd {
	encoded, err := json.Marshal(args)
	if err != nil {
		return redis.NewCmdResult(nil, err)
	}
	head := []any{rand.Text(), time.Now().UTC().Format(time.RFC3339Nano), encoded}
	return script.Run(ctx, s.redis, append(head, more...)...)
}

// change runs a script that answers with the card that it changed, or why it did not.
func (s *Store) change(ctx context.Context, script lua.Script, args any, more ...any) (Card, error) {
	reply, err := s.call(ctx, script, args, more...).StringSlice()
	if err != nil {
		return Card{}, fmt.Errorf("change the board: %w", err)
	}
	switch reply[0] {
	case "refused":
		return Card{}, refusedError(reply[1])
	case "missing":
		return Card{}, notFound(reply[1])
	case "taken":
		return Card{}, errIDTaken
	}
	return cardOf(reply)
}

// callForLists runs a script that answers with lists of text.
func (s *Store) callForLists(ctx context.Context, script lua.Script, args any) ([][]string, error) {
	reply, err := s.call(ctx, script, args).Slice()
	if err != nil {
		return nil, fmt.Errorf("read the board: %w", err)
	}
	lists := make([][]string, len(reply))
	for i, list := range reply {
		if lists[i], err = redis.NewCmdResult(list, nil).StringSlice(); err != nil {
			return nil, fmt.Errorf("read the board: %w", err)
		}
	}
	return lists, nil
}
