package queue

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A featureField is a field that a worker must know in order to do what a job says.
//
// Each field of Options is one, and its feature has its JSON name. Any other field of
// Job, or of a struct in it, becomes one with the tag `feature:"NAME"`. A name is made of
// letters, digits and underscores. A new field needs a new name, since workers that
// have the old name do not know the field.
type featureField struct {
	name string
	// index leads from the outer struct to the field.
	index []int
}

var jobFeatures = sync.OnceValue(func() []featureField { return featureFields(reflect.TypeFor[Job](), nil) })

func featureFields(t reflect.Type, outer []int) (found []featureField) {
	for field := range t.Fields() {
		index := slices.Concat(outer, field.Index)
		name := field.Tag.Get("feature")
		if name == "" && t == reflect.TypeFor[Options]() {
			name, _, _ = strings.Cut(field.Tag.Get("json"), ",")
		}
		if name != "" {
			found = append(found, featureField{name, index})
		}
		inner := field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if inner.Kind() == reflect.Struct && field.IsExported() {
			found = append(found, featureFields(inner, index)...)
		}
	}
	return found
}

// featuresSetIn returns the sorted features of the fields that have a value.
func featuresSetIn(value reflect.Value, fields []featureField) (names []string) {
	for _, field := range fields {
		// An error means that the field lies behind a nil pointer.
		if v, err := value.FieldByIndexErr(field.index); err == nil && !v.IsZero() {
			names = append(names, field.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// supportedFeatures returns the sorted features that this version has.
func supportedFeatures() (names []string) {
	names = []string{featureMail}
	for _, field := range jobFeatures() {
		names = append(names, field.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Requires names the features that a worker must have to take the job. Each field of
// Options that is set requires the feature of its JSON name.
func (j Job) Requires() []string { return featuresSetIn(reflect.ValueOf(j), jobFeatures()) }

// AllowFeatures must succeed before anything that requires features is stored. It
// migrates the store if need be, since an earlier release would ignore them.
//
// Plumbing: Submit and Retry call it, as do the stores of cron jobs and cards.
func (s *Store) AllowFeatures(ctx context.Context, features []string) error {
	if len(features) == 0 {
		return nil
	}
	if err := s.TryMigrate(ctx); err != nil {
		return fmt.Errorf("cannot use %s: %w", strings.Join(features, ", "), err)
	}
	return nil
}

// featureList is how the scripts take features.
func featureList(features []string) string { return strings.Join(features, ",") }
