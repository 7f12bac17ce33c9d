// Package lua runs Redis scripts that are kept as files.
package lua

import (
	"context"
	"embed"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

//go:embed shared
var shared embed.FS

// Script is one script with its preludes. It is assembled only when Redis lacks it, and
// is not kept, since the preludes would be in memory once for each script.
type Script struct {
	source func() string
	// hashes holds the script's SHA-1 for each channel suffix.
	hashes *sync.Map
}

// Folder returns a function that gives the script of a name, from the folder lua in
// files. Each script starts with what it uses of the preludes, which are files there too.
// One whose name starts with "shared/" is this package's own, for several stores.
// Every script also has the function publish: see [Channel].
func Folder(files fs.FS, preludes ...string) func(name string) Script {
	return func(name string) Script {
		return Script{hashes: new(sync.Map), source: func() string {
			var texts []string
			for _, file := range slices.Concat(preludes, []string{name}) {
				texts = append(texts, read(files, file))
			}
			return assemble(texts)
		}}
	}
}

func read(files fs.FS, name string) string {
	path := "lua/" + name + ".lua"
	if strings.HasPrefix(name, "shared/") {
		files, path = shared, name+".lua"
	}
	text, err := fs.ReadFile(files, path)
	if err != nil {
		panic(err) // the names are constants
	}
	return string(text)
}

// Run runs the script, which builds its own keys.
func (s Script) Run(ctx context.Context, client redis.Scripter, args ...any) *redis.Cmd {
	return s.RunOnKeys(ctx, client, nil, args...)
}

// RunOnKeys runs a script that takes its keys in KEYS.
func (s Script) RunOnKeys(ctx context.Context, client redis.Scripter, keys []string, args ...any) *redis.Cmd {
	suffix := channelSuffix(client)
	text := sync.OnceValue(func() string { return publishFunction(suffix) + s.source() })
	hash, known := s.hashes.Load(suffix)
	if !known {
		hash = redis.NewScript(text()).Hash()
		s.hashes.Store(suffix, hash)
	}
	reply := client.EvalSha(ctx, hash.(string), keys, args...)
	if redis.HasErrorPrefix(reply.Err(), "NOSCRIPT") {
		return client.Eval(ctx, text(), keys, args...)
	}
	return reply
}
