package redis

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	goredis "github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/blob"
	"github.com/drover-fleet/drover/blob/blobtest"
	"github.com/drover-fleet/drover/internal/testenv"
)

func open(t *testing.T, cfg Config) *Store {
	return New(testenv.StartRedis(t, "--appendonly", "no").Client(), cfg)
}

func zeros(size int) io.Reader { return bytes.NewReader(make([]byte, size)) }

func TestContract(t *testing.T) {
	blobtest.Run(t, func(t *testing.T) blob.Store { return open(t, Config{Prefix: "blobs:"}) })
}

func TestFailedAndAbandonedUploadsLeaveNoKey(t *testing.T) {
	store, ctx := open(t, Config{MaxBytes: 1 << 20}), t.Context()
	err := store.Put(ctx, "large", zeros(2<<20))
	if !errors.Is(err, blob.ErrFull) || !strings.Contains(err.Error(), "1 MB") {
		t.Fatalf("a blob over the cap gave %v", err)
	}
	if store.Put(ctx, "broken", io.MultiReader(zeros(2*chunkSize), iotest.ErrReader(io.ErrClosedPipe))) == nil {
		t.Fatal("Put took a reader that failed")
	}
	crashed := &upload{Store: store, id: "~crashed", read: 4}
	testenv.NoError(t, crashed.sendChunk(ctx, 0, []byte("half"), false))
	testenv.NoError(t, store.client.Eval(ctx, "return redis.call('ZADD', 'uploads', 1, '~crashed')", nil).Err())
	testenv.NoError(t, store.Delete(ctx, "other"))
	if keys := testenv.Must(store.client.Keys(ctx, "*").Result())(t); len(keys) > 0 {
		t.Fatalf("these keys are left: %v", keys)
	}
}

func TestRoomIsMadeOnlyForABlobThatCanFit(t *testing.T) {
	store, ctx := open(t, Config{MaxBytes: 2 << 20}), t.Context()
	calls := 0
	store.cfg.MakeRoom = func(ctx context.Context) (bool, error) {
		calls++
		return calls == 1, store.Delete(ctx, "old")
	}
	testenv.NoError(t, store.Put(ctx, "old", zeros(3<<19)))
	if err := store.Put(ctx, "huge", zeros(2<<20+1)); !errors.Is(err, blob.ErrFull) || calls > 0 {
		t.Fatalf("a blob over the cap gave %v, after %d calls to make room", err, calls)
	}
	testenv.NoError(t, store.Put(ctx, "new", zeros(2<<20)))
	if used := testenv.Must(store.Used(ctx))(t); used != 2<<20 {
		t.Fatalf("%d bytes are used", used)
	}
	if err := store.Put(ctx, "more", zeros(1)); !errors.Is(err, blob.ErrFull) {
		t.Fatalf("with no room to be made, Put gave %v", err)
	}
}

func TestAChunkThatIsSentTwiceCountsOnce(t *testing.T) {
	store, ctx := open(t, Config{}), t.Context()
	u := &upload{Store: store, id: "~twice", name: "name"}
	for index, chunk := range []string{"first ", "last"} {
		u.read += int64(len(chunk))
		for range 2 {
			testenv.NoError(t, u.sendChunk(ctx, index, []byte(chunk), index == 1))
		}
	}
	got := testenv.Must(io.ReadAll(testenv.Must(store.Get(ctx, "name"))(t)))(t)
	if used := testenv.Must(store.Used(ctx))(t); string(got) != "first last" || used != 10 {
		t.Fatalf("the blob is %q, and %d bytes are used", got, used)
	}
}

// cutLink is a Redis whose connection ends whenever a chunk is asked for.
type cutLink struct{ goredis.Cmdable }

func (cutLink) LIndex(context.Context, string, int64) *goredis.StringCmd {
	return goredis.NewStringResult("", io.EOF)
}

func TestCutLinkIsNotTheEndOfABlob(t *testing.T) {
	store := open(t, Config{})
	testenv.NoError(t, store.Put(t.Context(), "name", zeros(10)))
	store.client = cutLink{store.client}
	_, err := io.ReadAll(testenv.Must(store.Get(t.Context(), "name"))(t))
	if !errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}
