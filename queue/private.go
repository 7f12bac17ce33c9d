package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

const privatePrefix = "private."

// privatePattern matches the prefix and a consumer's id, as is_private in lua/prelude.lua does.
var privatePattern = lazy.Regexp(`^private\.[\w-]*-\d+-[[:xdigit:]]{4}$`)

// IsPrivate reports whether the queue is, or once was, a consumer's own: see [ConsumerConfig].
func IsPrivate(queue string) bool { return privatePattern().MatchString(queue) }

// CheckQueueName says what is wrong with a name that a user has given a queue.
func CheckQueueName(name string) error {
	if strings.HasPrefix(name, privatePrefix) {
		return reservedNameError(name)
	}
	return checkName("queue", name)
}

func reservedNameError(name string) error {
	return fmt.Errorf("the queue name %.140q starts with %q, which is reserved for the queues that drover makes: name another queue", name, privatePrefix)
}

// checkDestination returns an ErrInvalidJob unless a run may be put on the queue. A
// private queue takes runs only while its consumer exists, since the default queue
// would adopt them at once.
func (s *Store) checkDestination(ctx context.Context, queue string) error {
	if !IsPrivate(queue) {
		return invalidJob(CheckQueueName(queue))
	}
	if _, own := s.privateQueues.Load(queue); own {
		return nil
	}
	switch err := s.redis.ZScore(ctx, prefix+"workers", strings.TrimPrefix(queue, privatePrefix)).Err(); {
	case errors.Is(err, redis.Nil):
		return invalidJob(reservedNameError(queue))
	case err != nil:
		return fmt.Errorf("look for the worker of %s: %w", queue, err)
	}
	return nil
}

// PrivateWorker describes the worker whose private queue this is. One that was
// killed stays listed until its lease runs out, but loses its connection at once.
//
// Plumbing: a chat uses it to see whether another terminal has its run.
func (s *Store) PrivateWorker(ctx context.Context, queue string) (listed, connected bool, err error) {
	id, private := strings.CutPrefix(queue, privatePrefix)
	workers, err := s.Workers(ctx)
	if !private || !slices.ContainsFunc(workers, func(w Worker) bool { return w.ID == id }) {
		return false, false, err
	}
	channel := s.workerChannel(id)
	listeners, err := s.redis.PubSubNumSub(ctx, channel).Result()
	if err != nil {
		return true, false, fmt.Errorf("look for the worker %s: %w", id, err)
	}
	return true, listeners[channel] > 0, nil
}
