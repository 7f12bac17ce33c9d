package deliver

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/text/randid"
	"github.com/drover-fleet/drover/queue"
)

const (
	// keepFiles is for a file whose message is never stored, or finds no scheduler.
	keepFiles = 3 * 24 * time.Hour
	// filePiece is small enough for one request on a slow link.
	filePiece = 256 << 10
)

var errFileGone = errors.New("it is no longer kept")

// Keep stores a file for one message that is yet to come, until that is sent. It fails if
// the files that wait would have more than room bytes together.
func (o *Outbox) Keep(ctx context.Context, data []byte, room int64) (id string, err error) {
	id = fmt.Sprintf("%s-%d", randid.Base32(20), len(data))
	reserved, err := reserveScript.Run(ctx, o.redis, id, room, keepFiles.Milliseconds()).Bool()
	if err != nil {
		return "", err
	}
	if !reserved {
		return "", fmt.Errorf("the files that wait for delivery would take over %s of Redis: see whether a target is down", display.Bytes(room))
	}
	// Even an empty file has one piece.
	for at := 0; at == 0 || at < len(data); at += filePiece {
		_, err := o.redis.TxPipelined(ctx, func(p redis.Pipeliner) error {
			p.HSet(ctx, prefix+"file:"+id, at, data[at:min(at+filePiece, len(data))])
			p.Expire(ctx, prefix+"file:"+id, keepFiles)
			return nil
		})
		if err != nil {
			o.redis.Del(ctx, prefix+"file:"+id) // If this fails too, the pieces expire.
			return "", err
		}
	}
	return id, nil
}

// StillKept returns the attachments that have been neither sent nor given up.
func (o *Outbox) StillKept(ctx context.Context, attachments []queue.Attachment) (kept []queue.Attachment, err error) {
	for _, attachment := range attachments {
		found, err := o.redis.Exists(ctx, prefix+"file:"+attachment.ID).Result()
		if err != nil {
			return nil, err
		}
		if found > 0 {
			kept = append(kept, attachment)
		}
	}
	return kept, nil
}

func (o *Outbox) readFile(ctx context.Context, id string) (data []byte, err error) {
	_, digits, _ := strings.Cut(id, "-")
	size, _ := strconv.Atoi(digits)
	for at := 0; at == 0 || at < size; at += filePiece {
		piece, err := o.redis.HGet(ctx, prefix+"file:"+id, strconv.Itoa(at)).Bytes()
		if errors.Is(err, redis.Nil) {
			return nil, errFileGone
		}
		if err != nil {
			return nil, fmt.Errorf("read an attachment: %w", err)
		}
		data = append(data, piece...)
	}
	return data, nil
}
