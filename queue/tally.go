package queue

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/store/record"
	"github.com/drover-fleet/drover/internal/text/clip"
)

// A tally counts the runs that ended in one minute and were removed before their retention, as most of a
// batch's trials are. Its fields are SHAPE, for the number of runs, and SHAPE, a line break and a counter's name.

// shape is what runs have in common that are counted together.
type shape struct {
	State   State  `json:"state"`
	Source  Source `json:"source"`
	Profile string `json:"profile,omitempty"`
	Fault   Fault  `json:"fault,omitempty"`
	Cause   Cause  `json:"cause,omitempty"`
	Limit   Limit  `json:"limit,omitempty"`
	// Priced says of each model whether the cost of its calls is known.
	Priced map[string]bool `json:"priced,omitempty"`
}

// removal is an argument of remove.lua. Its numbers are text, which Lua's JSON does not reformat.
type removal struct {
	ID     string `json:"id"`
	Minute int64  `json:"minute,string"`
	// Add has the fields of the tally that grow, and Set those that are replaced.
	Add map[string]string `json:"add"`
	Set map[string]string `json:"set"`
}

// MarshalBinary lets a removal be a script's argument.
func (r removal) MarshalBinary() ([]byte, error) { return json.Marshal(r) }

// counters names those of one model's usage.
func counters(shapeKey, model string, u *Usage) (counts map[string]*int, cost string) {
	start := shapeKey + "\n" + model + "\n"
	return map[string]*int{start + "calls": &u.ModelCalls, start + "input": &u.InputTokens, start + "output": &u.OutputTokens}, start + "cost"
}

func removalOf(run Summary) removal {
	const keptError = 200
	s := shape{run.State, run.Source, run.Profile, run.Failure.Fault, run.Failure.Cause, run.Failure.Limit, map[string]bool{}}
	for model, used := range run.ByModel {
		s.Priced[model] = used.Cost != UnknownCost
	}
	encoded, _ := json.Marshal(s) // It has only plain values.
	key := string(encoded)
	r := removal{ID: run.ID, Minute: run.FinishedAt.Truncate(time.Minute).UnixMicro(), Add: map[string]string{key: "1"}, Set: map[string]string{}}
	for model, used := range run.ByModel {
		counts, cost := counters(key, model, &used)
		for field, count := range counts {
			r.Add[field] = strconv.Itoa(*count)
		}
		r.Add[cost] = strconv.FormatInt(int64(max(used.Cost, 0)), 10)
	}
	if run.State == Failed {
		r.Set[key+"\nerror"] = clip.Chars(run.Failure.Error, keptError, "")
	}
	return r
}

// eachTallySince visits a summary for each shape of each minute that ends after a time.
func (s *Store) eachTallySince(ctx context.Context, since time.Time, visit func(Summary)) error {
	from := strconv.FormatInt(since.Truncate(time.Minute).UnixMicro(), 10)
	minutes, err := s.redis.ZRangeArgs(ctx, redis.ZRangeArgs{Key: prefix + "tallies", ByScore: true, Start: from, Stop: "+inf"}).Result()
	if err != nil {
		return fmt.Errorf("read the counts of removed runs: %w", err)
	}
	replies, err := s.redis.Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, minute := range minutes {
			p.HGetAll(ctx, prefix+"tally:"+minute)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the counts of removed runs: %w", err)
	}
	for i, reply := range replies {
		micros, _ := strconv.ParseInt(minutes[i], 10, 64)
		tally := record.Hash(reply.(*redis.MapStringStringCmd).Val())
		for key := range tally {
			var of shape
			if !strings.Contains(key, "\n") && json.Unmarshal([]byte(key), &of) == nil {
				visit(of.summary(key, tally, time.UnixMicro(micros).UTC()))
			}
		}
	}
	return nil
}

func (s shape) summary(key string, tally record.Hash, minute time.Time) Summary {
	summary := Summary{
		Runs: tally.Int(key), State: s.State, Source: s.Source, Profile: s.Profile, CreatedAt: minute, FinishedAt: &minute,
		Failure: Outcome{Fault: s.Fault, Cause: s.Cause, Limit: s.Limit, Error: tally[key+"\nerror"]}, ByModel: map[string]Usage{},
	}
	for model, priced := range s.Priced {
		used := Usage{Cost: UnknownCost}
		counts, cost := counters(key, model, &used)
		for field, count := range counts {
			*count = tally.Int(field)
		}
		if priced {
			used.Cost = Cost(tally.Int64(cost))
		}
		summary.ByModel[model] = used
	}
	return summary
}
