// Package wiring turns settings into the parts of a fleet: the store, the backends,
// the toolsets, the models, and the configs of a worker and a scheduler. It is the
// one package that knows the concrete backends and toolsets.
//
// Nothing here starts or connects until it is used, so a command can make what it
// needs only to check a name.
package wiring

import (
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/config"
	"github.com/drover-fleet/drover/tools/web"
)

// Wiring makes parts from one process's settings.
type Wiring struct {
	settings *config.Loaded
	log      *zap.Logger
}

// New does not copy the settings, so a later change to them counts.
func New(settings *config.Loaded, log *zap.Logger) *Wiring {
	return &Wiring{settings: settings, log: log}
}

// ChildMain must come first in main. In a process that drover has started to do one
// job for it, such as converting a page, it does that job and exits.
func ChildMain() {
	web.ConverterMain()
}

// ifSet returns a setting's value only where someone chose it.
func ifSet[T any](w *Wiring, key string, value T) (chosen T) {
	if w.settings.Origin(key).IsSet() {
		return value
	}
	return chosen
}

// ifLocked returns a setting's value only where the administrator chose it.
func ifLocked[T any](w *Wiring, key string, value T) (locked T) {
	if w.settings.Origin(key).Locked() {
		return value
	}
	return locked
}
