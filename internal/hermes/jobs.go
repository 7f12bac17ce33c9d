package hermes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/host/hostpath"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/scheduler/cron"
)

var errSameID = errors.New("an earlier job has the same id")

// job is an entry of cron/jobs.json.
type job struct {
	ID          label       `json:"id"`
	Name        label       `json:"name"`
	Prompt      string      `json:"prompt"`
	Skills      names       `json:"skills"`
	Skill       names       `json:"skill"`
	Model       modelChoice `json:"model"`
	Provider    string      `json:"provider"`
	BaseURL     string      `json:"base_url"`
	Reasoning   names       `json:"reasoning_effort"`
	Script      string      `json:"script"`
	NoAgent     flag        `json:"no_agent"`
	ContextFrom names       `json:"context_from"`
	Toolsets    names       `json:"enabled_toolsets"`
	Workdir     string      `json:"workdir"`
	Deliver     names       `json:"deliver"`
	Origin      origin      `json:"origin"`
	Schedule    schedule    `json:"schedule"`
	Repeat      repeat      `json:"repeat"`
	State       string      `json:"state"`
	Enabled     *flag       `json:"enabled"`
	CreatedAt   label       `json:"created_at"`
}

type plannedJob struct {
	cron.Job
	label string
	notes notes
	err   error
}

func (im *importer) planJobs() (planned []plannedJob) {
	mainZone := cmp.Or(im.main().variable("HERMES_TIMEZONE"), im.main().take("timezone"), im.Zone)
	for _, h := range im.homes {
		zone := cmp.Or(h.variable("HERMES_TIMEZONE"), h.take("timezone"), mainZone)
		for i, raw := range h.jobs {
			var j job
			err := json.Unmarshal(raw, &j)
			p := plannedJob{label: h.label(cmp.Or(string(j.Name), string(j.ID), fmt.Sprint("job ", i+1)))}
			if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
				p.err = fmt.Errorf("its %s cannot be a JSON %s", cmp.Or(mistyped.Field, "entry"), mistyped.Value)
			} else {
				j.ID, j.Provider = cmp.Or(j.ID, label(raw)), cmp.Or(j.Provider, j.Model.Provider)
				p.err = im.planJob(&p, h, j, zone)
			}
			if p.err == nil && slices.ContainsFunc(planned, func(other plannedJob) bool { return other.ID == p.ID }) {
				p.err = errSameID
			}
			planned = append(planned, p)
		}
	}
	return planned
}

// jobID keeps the main home's ids. A profile may be a clone, with the same ones.
func (h *home) jobID(id string) string {
	if h.profile == profile.Default && len(id) == 12 && strings.Trim(id, "0123456789abcdef") == "" {
		return id
	}
	return hexOf(12, h.profile, id)
}

func (im *importer) planJob(p *plannedJob, h *home, j job, zone string) error {
	p.ID, p.Fired = h.jobID(string(j.ID)), j.Repeat.completed
	p.Spec = cron.Spec{
		Name: string(j.Name), Prompt: j.Prompt, Timezone: zone, Repeat: j.Repeat.times, NoAgent: bool(j.NoAgent), Cwd: strings.TrimSpace(j.Workdir), Model: j.Model.Model,
		Skills: j.Skills, Toolsets: im.knownToolsets(j.Toolsets, &p.notes), Deliver: im.planDelivery(h, j, &p.notes),
	}
	if len(p.Skills) == 0 {
		p.Skills = j.Skill
	}
	if p.Prompt == "" && !p.NoAgent && len(p.Skills) > 0 {
		p.Prompt = "Follow the skills that are loaded for this task."
	}
	if h.profile != profile.Default {
		p.Profile = h.profile
	}
	for _, id := range j.ContextFrom {
		p.ContextFrom = append(p.ContextFrom, h.jobID(id))
	}
	if err := p.planSchedule(j); err != nil {
		return err
	}
	p.planReasoning(h, j)
	if info, err := os.Stat(hostpath.Abs(p.Cwd)); p.Cwd != "" && (err != nil || !info.IsDir()) {
		// Hermes runs such a job without its folder. Here the workers may be elsewhere, and have it.
		p.notes.add("its folder %.200s is missing on this machine, and its runs fail without it: create it, or use 'drover cron edit %s --cwd'", p.Cwd, p.ID)
	}
	if m := h.models; j.BaseURL != "" && j.BaseURL != m.server.url || j.Provider != "" && !strings.EqualFold(j.Provider, m.provider) {
		server, err := m.find(j.Provider, j.BaseURL)
		if err != nil {
			p.Model = ""
			p.notes.add("it uses the default model: %v", err)
		} else {
			p.Provider, p.Model = im.provide(server, j.Provider), server.nameAt(cmp.Or(j.Model.Model, m.model))
		}
	} else if j.Model.Model != "" && m.server.url != "" {
		// The model is that server's, whichever is drover's default.
		p.Provider, p.Model = im.provide(m.server, h.profile), m.server.nameAt(j.Model.Model)
	}
	if j.Script != "" {
		content, err := readInside(filepath.Join(h.dir, "scripts"), below(j.Script, "scripts"), cron.MaxScriptBytes)
		if err != nil {
			return fmt.Errorf("cannot read its script (%w): put it there, and import again", err)
		}
		p.Script, err = cron.NewScript(j.Script, content)
		if err != nil {
			return err
		}
	}
	return cron.CheckImport(p.Job)
}

func (p *plannedJob) planSchedule(j job) error {
	daily, err := cron.ParseSchedule("@daily", p.Timezone, time.Now())
	if err != nil {
		return err
	}
	p.CreatedAt, err = cron.ParseTime(string(j.CreatedAt), daily.Zone())
	if err != nil {
		p.CreatedAt = time.Now()
	}
	p.Schedule = j.Schedule.text
	if strings.TrimSpace(p.Schedule) == "" {
		return errors.New(`it has no schedule that can be read: give it one, such as "every 15m", and import again`)
	}
	if at, isOnce := p.singleTime(daily.Zone()); isOnce {
		p.Schedule, p.Repeat = at.Format(time.RFC3339), 1
		at = at.Truncate(time.Second)
		if !p.CreatedAt.Before(at) {
			p.CreatedAt = at.Add(-time.Second)
		}
		if p.Fired == 0 && at.Before(time.Now()) {
			p.notes.add("its time has passed: give it a new schedule")
		}
	}
	if p.Repeat > 0 && p.Fired >= p.Repeat {
		p.notes.add("its repeats are used up, so it is completed")
	} else if j.State == "paused" || j.Enabled != nil && !*j.Enabled {
		p.notes.add("it was paused in Hermes too")
	}
	return nil
}

// singleTime returns the time of a schedule that is due once. One such as "30m" counts from the job's creation.
func (p *plannedJob) singleTime(zone *time.Location) (at time.Time, isOnce bool) {
	if at, err := cron.ParseTime(p.Schedule, zone); err == nil {
		return at, true
	}
	schedule, err := cron.ParseSchedule(p.Schedule, p.Timezone, p.CreatedAt)
	if err != nil {
		return at, false
	}
	at = schedule.Next(p.CreatedAt)
	return at, schedule.Next(at).IsZero()
}

// planDelivery maps PLATFORM[:CHAT[:THREAD]] to targets.
func (im *importer) planDelivery(h *home, j job, n *notes) (targets []string) {
	for _, place := range j.Deliver {
		if o := j.Origin; place == "origin" && o.platform != "" && o.platform != "cli" {
			place = strings.TrimRight(o.platform+":"+o.chat+":"+o.thread, ":")
		}
		platform, address, _ := strings.Cut(place, ":")
		platform = strings.ToLower(platform)
		if platform == "telegram" || platform == "all" {
			address = cmp.Or(address, h.variable("TELEGRAM_HOME_CHANNEL"), im.main().variable("TELEGRAM_HOME_CHANNEL"))
		}
		chat, thread, _ := strings.Cut(address, ":")
		name := "telegram-" + slug(address)
		if h != im.main() {
			name += "-" + slug(h.profile) // it may have a bot of its own
		} else if address == im.wanted["targets.telegram.chat"] && !im.ownGroups()["targets.telegram."] {
			name = "telegram"
		}
		switch _, own := im.Settings.Targets[platform]; {
		case platform == "local" || platform == "origin":
		case (platform == "telegram" || platform == "all") && chat != "" && im.telegram(h, name, chat, thread):
			targets = append(targets, name)
			if platform == "all" {
				n.add(`of "all" its targets, only Telegram is carried over`)
			}
		case own && address == "":
			targets = append(targets, platform)
		default:
			n.add("it is not delivered to %.80s: add a target, and name it with 'drover cron edit --deliver'", place)
		}
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

func (im *importer) storeJobs(ctx context.Context, planned []plannedJob) error {
	stored, err := client.Collect(0, func(page client.Page) ([]client.CronJob, string, error) { return im.Fleet.CronJobs(ctx, page) })
	if err != nil {
		return err
	}
	// namesakes holds the first job of each name.
	namesakes := map[string]string{}
	for _, job := range slices.Backward(stored) {
		namesakes[strings.ToLower(job.Name)] = job.ID
	}
	for _, p := range planned {
		_, err := im.Fleet.CronJob(ctx, p.ID)
		switch {
		case err == nil && !errors.Is(p.err, errSameID):
			im.report("cron job", p.label, Present)
			continue
		case p.err != nil:
			im.report("cron job", p.label, LeftOut, p.err.Error())
			continue
		case !errors.Is(err, cron.ErrNotFound):
			return err
		case !im.profiles[profile.Canonical(p.Profile)]:
			im.report("cron job", p.label, LeftOut, "its profile is left out")
			continue
		}
		for _, id := range p.ContextFrom {
			if !slices.ContainsFunc(planned, func(other plannedJob) bool { return other.ID == id && other.err == nil }) {
				p.notes.add("it takes context from %s, which is not imported", id)
			}
		}
		im.renameSkills(&p)
		if earlier := namesakes[strings.ToLower(p.Name)]; earlier != "" && p.Name != "" {
			p.notes.add("the job %s has the same name, so both go by their ids", earlier)
		}
		namesakes[strings.ToLower(p.Name)] = cmp.Or(namesakes[strings.ToLower(p.Name)], p.ID)
		if err := im.write(func() error { return im.Fleet.ImportCronJob(ctx, p.Job) }); err != nil {
			return err
		}
		im.report("cron job", p.label, Imported, p.notes...)
	}
	return nil
}
