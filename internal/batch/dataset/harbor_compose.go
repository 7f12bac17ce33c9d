package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/api/containers"
)

// mainImageName stands for the image of the main service, which other services may use too.
const mainImageName = "the-main-image"

// A composeReader turns a Compose file into a group. It knows each key that it passes on or that
// changes nothing, and refuses all others by name, so that none reaches the host or is dropped.
type composeReader struct {
	composeValues
	task   *taskReader
	folder string
	file   composeFile
	// main is what task.toml says of the main service.
	main containers.Service
	// built holds each build whose image has a name.
	built map[string]*containers.Build
	// copies holds the folders and files of the task that services mount.
	copies []copiedMount
}

func (r *taskReader) readCompose(group *containers.Group, folder string, main containers.Service) error {
	c := &composeReader{task: r, folder: folder, main: main, built: map[string]*containers.Build{}}
	text, err := readOptional(r.dir, folder, composeName)
	if err == nil {
		err = yaml.Unmarshal([]byte(text), &c.file)
	}
	if err != nil {
		return errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	c.defineVariables()
	c.refuseOthers("", c.file.Other, "version", "name")
	group.Internal = c.readResources()

	written := map[string]composeService{containers.Main: {}}
	maps.Copy(written, c.file.Services)
	for _, name := range slices.Sorted(maps.Keys(written)) {
		c.place = fmt.Sprintf("the service %.80s: ", name)
		group.Services = append(group.Services, c.service(name, written[name]))
	}
	c.place = ""
	c.shareImages(group.Services)
	c.shareLogs(group.Services)
	c.checkCopies()
	if len(group.Services) == 1 && len(written[containers.Main].Networks) == 0 && len(group.Internal) == 0 {
		// An engine has addresses for few networks, and a container that is alone needs none of its own.
		group.Services[0].Networks = nil
	}
	return cmp.Or(c.err, group.Check())
}

// defineVariables takes those of a .env file, then the task's, and then those that Harbor defines.
func (c *composeReader) defineVariables() {
	c.known = map[string]containers.Variable{}
	if exists(c.task.dir, c.folder, ".env") {
		for _, v := range c.envFile(".env") {
			c.known[v.Name] = v
		}
	}
	for _, v := range c.main.Env {
		c.known[v.Name] = v
	}
	harbors := map[string]string{
		"CONTEXT_DIR": ".", "MAIN_IMAGE_NAME": mainImageName, "PREBUILT_IMAGE_NAME": c.main.Image,
		"CPUS": strconv.FormatFloat(c.main.Resources.CPU, 'f', -1, 64), "MEMORY": fmt.Sprint(c.main.Resources.MemoryMB, "M"),
	}
	for name, dir := range logVariables {
		harbors["HOST_"+name+"_PATH"], harbors["ENV_"+name+"_PATH"] = logVolume(dir), dir
	}
	for name, value := range harbors {
		c.known[name] = containers.Variable{Name: name, Value: value}
	}
}

func (c *composeReader) envFile(name string) []containers.Variable {
	file, err := c.task.inside(c.folder, name)
	var text string
	if err == nil {
		text, err = readOptional(file)
	}
	if err != nil {
		c.fail(fmt.Errorf("the env_file %.200s cannot be read, since %w: put it in the task", name, err))
	}
	return c.dotenv(name, text)
}

// readResources checks the volumes and networks, and returns the names of the internal networks.
// Each trial has its own, whatever name they are given.
func (c *composeReader) readResources() (internal []string) {
	check := func(kind, name string, resource composeResource, driver string) {
		prefix := fmt.Sprintf("%s.%.80s.", kind, name)
		c.refuseOthers(prefix, resource.Other, "name", "labels", "attachable")
		if cmp.Or(c.text(resource.Driver), driver) != driver {
			c.fail(unsupported(fmt.Sprintf("%sdriver: %.40s", prefix, resource.Driver)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.file.Volumes)) {
		check("volumes", name, c.file.Volumes[name], "local")
	}
	for _, name := range slices.Sorted(maps.Keys(c.file.Networks)) {
		check("networks", name, c.file.Networks[name], "bridge")
		if c.flag("internal", c.file.Networks[name].Internal) {
			internal = append(internal, name)
		}
	}
	return internal
}

var restartPolicy = lazy.Regexp(`^(|no|always|unless-stopped|on-failure(:\d+)?)$`)

func (c *composeReader) service(name string, written composeService) containers.Service {
	c.refuseOthers("", written.Other, "expose", "labels", "logging", "pull_policy", "stop_grace_period", "stop_signal", "mem_reservation")
	if c.flag("privileged", written.Privileged) {
		c.fail(unsupported("privileged"))
	}
	if len(written.Ports) > 0 {
		c.task.note("the ports of Compose services are not published on the host: the services reach each other without that")
	}
	if written.Platform != "" {
		c.task.note("the platform of Compose services is not used: they run on the engine's own")
	}
	s := containers.Service{
		Name: name, User: c.text(written.User), Dir: c.text(written.Dir), Restart: c.text(written.Restart),
		Init: c.flag("init", written.Init), Terminal: c.flag("tty", written.TTY), OpenInput: c.flag("stdin_open", written.StdinOpen),
		ReadOnly: c.flag("read_only", written.ReadOnly), DropCapabilities: c.texts(written.CapDrop),
		Env: c.environment(written), Health: c.health(written.Health), After: c.dependencies(written.DependsOn),
		Resources: c.resources(written), SharedMemoryMB: c.megabytes("shm_size", written.ShmSize),
	}
	if !restartPolicy().MatchString(s.Restart) {
		c.fail(unsupported(fmt.Sprintf("restart: %.40s", s.Restart)))
	}
	if written.Command != nil {
		s.Command = c.words(written.Command)
	}
	if written.Entrypoint != nil {
		s.Entrypoint = c.words(written.Entrypoint)
		if len(s.Entrypoint) == 0 {
			s.Entrypoint = []string{""}
		}
	}
	if name == containers.Main {
		c.mergeMain(&s)
	}
	c.setImage(&s, written)
	c.setNetworks(&s, written)
	c.setMounts(&s, written)
	return s
}

// mergeMain adds what task.toml says. Its variables come before the Compose file's, and its limits after them.
func (c *composeReader) mergeMain(s *containers.Service) {
	s.Env = lastOfEach(slices.Concat(s.Env, c.main.Env))
	own, tasks := s.Resources, c.main.Resources
	s.Resources = containers.Resources{CPU: cmp.Or(own.CPU, tasks.CPU), MemoryMB: cmp.Or(own.MemoryMB, tasks.MemoryMB), DiskMB: tasks.DiskMB}
	if s.ReadOnly {
		c.fail(unsupported("read_only, where the tests are copied to,"))
	}
}

func (c *composeReader) environment(written composeService) (env []containers.Variable) {
	for _, name := range c.texts(written.EnvFiles) {
		env = append(env, c.envFile(name)...)
	}
	for _, name := range slices.Sorted(maps.Keys(written.Env)) {
		env = append(env, c.variable(name, written.Env[name]))
	}
	return lastOfEach(env)
}

func lastOfEach(env []containers.Variable) (last []containers.Variable) {
	for i, v := range env {
		if !slices.ContainsFunc(env[i+1:], func(later containers.Variable) bool { return later.Name == v.Name }) {
			last = append(last, v)
		}
	}
	return last
}

func (c *composeReader) resources(written composeService) containers.Resources {
	limits := written.Deploy.Resources.Limits
	c.refuseOthers("deploy.", written.Deploy.Other)
	c.refuseOthers("deploy.resources.limits.", limits.Other)
	c.refuseOthers("deploy.resources.reservations.", written.Deploy.Resources.Reservations.Other)
	return containers.Resources{CPU: c.cpus(cmp.Or(limits.CPUs, written.CPUs)), MemoryMB: c.megabytes("memory", cmp.Or(limits.Memory, written.MemLimit))}
}

func (c *composeReader) health(written *composeHealth) *containers.Health {
	if written == nil {
		return nil
	}
	c.refuseOthers("healthcheck.", written.Other)
	health := &containers.Health{
		Interval: c.seconds("interval", written.Interval), Timeout: c.seconds("timeout", written.Timeout),
		StartPeriod: c.seconds("start_period", written.StartPeriod), StartInterval: c.seconds("start_interval", written.StartInterval),
		Retries: parseValue(&c.composeValues, "retries", written.Retries, "3", strconv.Atoi),
	}
	switch test := written.Test; {
	case c.flag("disable", written.Disable):
		health.Test = []string{"NONE"}
	case test == nil:
	case test.isShort:
		health.Test = []string{"CMD-SHELL", c.text(test.short)}
	case len(test.long) > 0 && slices.Contains([]string{"CMD", "CMD-SHELL", "NONE"}, test.long[0]):
		health.Test = c.texts(test.long)
	default:
		c.fail(fmt.Errorf("the healthcheck's test is %.80q: start it with CMD or CMD-SHELL", test.long))
	}
	return health
}

func (c *composeReader) dependencies(written namesOr[composeDependsOn]) map[string]containers.Condition {
	after := map[string]containers.Condition{}
	for name, dependency := range written {
		c.refuseOthers("depends_on.", dependency.Other, "restart", "required")
		after[name] = cmp.Or(containers.Condition(c.text(dependency.Condition)), containers.Started)
	}
	return after
}

// setImage gives the main service the task's ready image, or else its Dockerfile, where the file names neither.
func (c *composeReader) setImage(s *containers.Service, written composeService) {
	name, isMain := c.text(written.Image), s.Name == containers.Main
	switch {
	case isMain && c.main.Image != "" && (name == "" || name == mainImageName):
		s.Image = c.main.Image
	case written.Build != nil:
		s.Build = c.build(*written.Build)
	case isMain && c.main.Image == "" && exists(c.task.dir, c.folder, dockerfileName):
		s.Build = c.build(shortOr[composeBuild]{})
	default:
		s.Image = name
	}
	if name != "" && s.Build != nil {
		c.built[name] = s.Build
	}
}

func (c *composeReader) build(written shortOr[composeBuild]) *containers.Build {
	long := written.long
	c.refuseOthers("build.", long.Other, "labels", "tags", "pull", "cache_from")
	build := containers.Build{Target: c.text(long.Target), Args: map[string]string{}}
	if dockerfile := path.Clean(cmp.Or(c.text(long.Dockerfile), dockerfileName)); dockerfile != dockerfileName {
		build.Dockerfile = dockerfile
	}
	for name, value := range long.Args {
		// Compose leaves out an argument that has no value anywhere.
		if _, known := c.known[name]; value != nil || known {
			build.Args[name] = c.text(*cmp.Or(value, new("${"+name+"}")))
		}
	}
	context := cmp.Or(c.text(written.short+long.Context), ".")
	dir, err := c.task.inside(c.folder, context)
	if err != nil {
		c.fail(fmt.Errorf("the build's context %.200s cannot be read, since %w: put it in the task", context, err))
		return nil
	}
	kept, err := c.task.build(dir, build)
	c.fail(err)
	return kept
}

// shareImages resolves the names of images that another service builds.
func (c *composeReader) shareImages(services []containers.Service) {
	main, _ := containers.Group{Services: services}.Service(containers.Main)
	for i, s := range services {
		switch {
		case s.Image == mainImageName && s.Name == containers.Main:
			services[i].Image = ""
		case s.Image == mainImageName:
			services[i].Image, services[i].Build = main.Image, main.Build
		case c.built[s.Image] != nil:
			services[i].Image, services[i].Build = "", c.built[s.Image]
		}
	}
}

func (c *composeReader) setNetworks(s *containers.Service, written composeService) {
	s.Hostname = c.text(written.Hostname)
	mode := c.text(written.NetworkMode)
	other, shares := strings.CutPrefix(mode, "service:")
	switch {
	case shares:
		s.NetworkOf = other
	case mode == "none":
		s.NoNetwork = true
	case mode != "":
		c.fail(unsupported(fmt.Sprintf("network_mode: %.80s", mode)))
	case len(written.Networks) == 0:
		written.Networks = namesOr[composeEndpoint]{"default": {}}
	}
	if mode != "" {
		return
	}
	s.Networks = map[string][]string{}
	for name, endpoint := range written.Networks {
		if _, declared := c.file.Networks[name]; !declared && name != "default" {
			c.fail(fmt.Errorf("it joins the network %.80q: declare that under networks", name))
		}
		c.refuseOthers("networks."+name+".", endpoint.Other)
		aliases := append(c.texts(endpoint.Aliases), c.text(written.ContainerName), s.Hostname)
		s.Networks[name] = slices.DeleteFunc(aliases, func(alias string) bool { return alias == "" })
	}
}
